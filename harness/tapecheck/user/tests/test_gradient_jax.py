from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tapecheck
from tapecheck import Undecided, WrongGradient

jax = pytest.importorskip("jax")
jnp = jax.numpy

X = np.array([0.3, -1.2, 0.8], "float32")


def check(fn, *args, **options):
    return tapecheck.check_gradient(fn, *args, **{"examples": 2, **options})


def caught(fn, *args, **options):
    with pytest.raises(WrongGradient) as error:
        check(fn, *args, **options)
    return error.value.mismatch


def with_gradient(forward, backward):
    op = jax.custom_vjp(forward)
    op.defvjp(lambda x: (forward(x), x), lambda x, g: (backward(g, x),))
    return op


def sine(factor):
    return with_gradient(jnp.sin, lambda g, x: factor * g * jnp.cos(x))


@pytest.mark.parametrize("wrap", [lambda fn: fn, jax.jit], ids=["eager", "jit"])
def test_a_fault_of_a_thousandth(wrap):
    assert check(wrap(sine(1.0)), X).notes == ["Differences were taken in float64."]
    assert "1.001 times" in caught(wrap(sine(1.001)), X).hint
    assert jnp.zeros(1).dtype == "float32"


def test_right_at_first_order_and_wrong_at_second():
    cube = with_gradient(lambda x: x**3, lambda g, x: 3 * g * x * jax.lax.stop_gradient(x))
    assert check(cube, X).status == "pass"
    assert caught(cube, X, order=2).order == 2
    assert check(sine(1.0), X, order=2).status == "pass"


def test_complex_numbers():
    z = jnp.array([1 + 1j, 0.5 - 2j])
    assert check(with_gradient(jnp.square, lambda g, z: 2 * g * z), z).status == "pass"
    assert caught(with_gradient(jnp.square, lambda g, z: 2 * g * z.conj()), z).kind == "wrong"


def test_classes_that_jax_can_flatten_and_random_keys():
    @jax.tree_util.register_dataclass
    @dataclass
    class Params:
        w: jax.Array

    def fn(params, key, rows):
        return params.w[rows] * jax.random.normal(key, (2,))

    report = check(fn, Params(jnp.asarray(X)), jax.random.key(0), np.array([2, 0]))
    assert (report.status, report.names) == ("pass", ["params.w"])


def test_a_cast_to_float32_between_float64_values():
    def fn(factor):
        return lambda x: x + sine(factor)(x.astype("float32"))

    assert check(fn(1.0), X).status == "pass"
    assert caught(fn(1.01), X).kind == "wrong"


def test_a_backward_pass_of_the_wrong_shape():
    assert caught(with_gradient(jnp.sin, lambda g, x: g.sum()), X).kind == "raises"


@settings(max_examples=2, deadline=None, database=None, derandomize=True)
@given(st.floats(1, 2))
def test_inside_a_test_that_hypothesis_drives(x):
    assert check(sine(1.0), jnp.asarray(x)).status == "pass"


def test_a_kink_is_not_a_pass():
    with pytest.raises(Undecided, match="a kink"):
        check(jnp.abs, jnp.zeros(3), examples=0)
