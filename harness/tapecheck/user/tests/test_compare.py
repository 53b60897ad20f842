import numpy as np
import pytest

import tapecheck
from tapecheck import Undecided, UsageError

tf = pytest.importorskip("tensorflow")
jax = pytest.importorskip("jax")
jnp = jax.numpy

X = np.array([0.3, -1.2, 0.8], "float32")
ZERO = np.array([0.0, 1.0], "float32")


def tf_sine(factor):
    return tf.custom_gradient(lambda x: (tf.sin(x), lambda g: factor * g * tf.cos(x)))


def jax_with_gradient(forward, slope):
    op = jax.custom_vjp(forward)
    op.defvjp(lambda x: (forward(x), x), lambda x, g: (g * slope(x),))
    return op


def jax_sine(factor):
    return jax_with_gradient(jnp.sin, lambda x: factor * jnp.cos(x))


def test_each_argument_gets_its_own_answer():
    result = tapecheck.compare(
        lambda p, unused, n: p["a"] * 2 + tf.abs(p["b"]),
        lambda p, unused, n: p["a"] * 2 + jnp.abs(p["b"]),
        {"b": tf.Variable(ZERO), "a": jnp.asarray(ZERO)},
        tf.constant(1.0),
        np.array([1, 2]),
    )
    assert {d.name: (d.kind, d.rule) for d in result} == {
        "p['a']": ("same", None),
        "p['b']": ("convention", "KINK-01"),
        "unused": ("convention", "NONE-01"),
        "n": ("convention", "INT-01"),
    }
    assert result.kind == "convention"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rounding(dtype):
    x = np.linspace(0.1, 3, 20, dtype=dtype)
    result = tapecheck.compare(lambda x: tf.exp(3 * tf.math.log(x)), lambda x: x**3, x)
    assert result.kind == "rounding"
    assert jnp.zeros(1).dtype == "float32"


CONVENTIONS = {
    "KINK-01": (tf.function(tf.abs), jax.jit(jnp.abs), ZERO),
    "KINK-02": (tf.nn.leaky_relu, lambda x: jax.nn.leaky_relu(x, 0.2), ZERO),
    "KINK-03": (lambda x: tf.maximum(x, 1.0), lambda x: jnp.maximum(x, 1.0), ZERO),
    "KINK-04": (lambda x: tf.math.top_k(x).values[0], jnp.max, np.ones(3, "float32")),
    "KINK-05": (lambda x: tf.clip_by_value(x, 0, 2), lambda x: jnp.clip(x, 0, 2), ZERO),
    "KINK-13": (tf.norm, jnp.linalg.norm, ZERO[:1]),
    "INT-10": (tf.square, jnp.square, np.array([1 + 2j], "complex64")),
    "NONE-01": (tf.floor, jnp.floor, X),
}


@pytest.mark.parametrize("rule", CONVENTIONS)
def test_conventions_are_named(rule):
    (difference,) = tapecheck.compare(*CONVENTIONS[rule])
    assert (difference.kind, difference.rule) == ("convention", rule)
    assert not tf.config.functions_run_eagerly()


DIFFERENT = {
    "a fault in JAX": ("tf", tf.sin, jax_sine(1.001), X),
    "a fault in TensorFlow": ("jax", tf_sine(1.001), jnp.sin, X),
    "two faults": ("neither", tf_sine(2.0), jax_sine(3.0), X),
    "another function": ("both", tf.nn.gelu, jax.nn.gelu, X),
    "functions that only meet": ("both", lambda x: 1 * x, lambda x: 2 * x, ZERO[:1]),
    "None for a number": ("jax", lambda x: 2 * tf.stop_gradient(x), lambda x: 2 * x, X),
    "no subgradient": ("tf", tf.abs, jax_with_gradient(jnp.abs, lambda x: 5.0 - 4 * x), ZERO),
    "a fault beside a kink": ("tf", tf.abs, jax_with_gradient(jnp.abs, lambda x: 0.5), ZERO[:1]),
    "no gradient": ("jax", lambda x: tf.unique(x)[0], lambda x: 1 * x, X),
    "NaN": (
        "tf",
        lambda x: tf.where(x > 0, tf.sqrt(x), 0),
        lambda x: jnp.where(x > 0, jnp.sqrt(x), 0),
        X,
    ),
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_the_side_that_is_right(case):
    right, *args = DIFFERENT[case]
    (difference,) = tapecheck.compare(*args)
    assert (difference.kind, difference.right) == ("different", right)


def test_equal_gradients_do_not_hide_unequal_values():
    result = tapecheck.compare(lambda x: x + 1, lambda x: x + 2, X)
    assert (result["x"].kind, result.kind) == ("same", "different")
    assert "shape" in tapecheck.compare(tf.reduce_sum, jnp.sin, X).values


def test_what_cannot_be_compared():
    with pytest.raises(Undecided, match="random"):
        tapecheck.compare(lambda x: x * tf.random.normal([3]), jnp.sin, X)
    with pytest.raises(UsageError, match="does not run"):
        tapecheck.compare(tf.sin, jnp.matmul, X)
    with pytest.raises(UsageError, match="No argument"):
        tapecheck.compare(tf.square, jnp.square, np.array([1]))


def test_what_was_left_out_is_named():
    w = tf.Variable(2.0, name="w")
    result = tapecheck.compare(lambda x, rate: x * rate * w, lambda x, rate: x * rate * 2, X, 0.5)
    assert (result.kind, result.left_out) == ("same", ["rate", "w"])
    assert "not compared: rate, w" in repr(result)
    with pytest.raises(KeyError, match="rate was not compared; these were: x"):
        result["rate"]


@pytest.mark.parametrize("factor", [1.0, 1.01])
def test_weights_are_compared_with_the_arrays_that_the_port_closes_over(factor):
    keras = pytest.importorskip("keras")
    dense = [keras.layers.Dense(3, "tanh", name=name) for name in ("first", "second")]
    model = keras.Sequential([keras.Input([3]), *dense], name="net")
    # The biases are alike, the order is another, and the kernels are transposed.
    weights = [(np.array(layer.bias), np.array(layer.kernel).T) for layer in reversed(dense)]
    fault = jax_with_gradient(lambda x: x, lambda x: factor)

    @jax.jit
    def port(x):
        (c, v), (b, w) = weights
        return jnp.tanh(jnp.tanh(x @ fault(w).T + b) @ v.T + c)

    result = tapecheck.compare(model, port, X[None])
    assert (len(result), result.left_out) == (5, [])
    different = {d.name: d.right for d in result if d.kind == "different"}
    assert different == ({} if factor == 1 else {"net/first/kernel": "tf"})
    assert isinstance(weights[0][0], np.ndarray)


def test_tensor_float_32_is_off_during_the_call():
    """A CPU has no such mode, so this product rounds as a GPU's would while it is on."""
    is_on = tf.config.experimental.tensor_float_32_execution_enabled
    w = np.float32([[1.0003, 0.7001, -0.3007]])

    def product(x):
        return x * (w.astype("float16").astype("float32") if is_on() else w)

    assert tapecheck.compare(product, lambda x: x * w, X).kind == "same"
    assert is_on()


def two_layers(middle):
    keras = pytest.importorskip("keras")
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(3, "tanh", name=name) for name in ("first", "last")]
    between = keras.layers.Lambda(lambda x: middle(x), output_shape=(3,), name="middle")
    return keras.Sequential([keras.Input([3]), layers[0], between, layers[1]], name="net")


@pytest.mark.parametrize(("middle", "is_forward"), [(tf.cos, True), (tf_sine(2), False)])
def test_the_first_layer_at_which_two_models_part(middle, is_forward):
    result = tapecheck.compare(two_layers(tf.sin), two_layers(middle), X[None])
    assert (result.parting.layer, result.parting.is_forward) == ("net/middle", is_forward)
    assert not result.left_out
    assert "first part in net/middle" in str(result)


@pytest.mark.parametrize("middle", [jnp.cos, jax_sine(2), jnp.sin])
def test_the_line_of_a_port_at_which_it_parts(middle):
    model = two_layers(tf.sin)
    a, b, c, d = model.get_weights()

    def port(x):
        hidden = jnp.tanh(x @ a + b)
        hidden = middle(hidden)
        return jnp.tanh(hidden @ c + d)

    parting = tapecheck.compare(model, port, X[None]).parting
    found = parting and (parting.layer, parting.origins[1].code)
    assert found == (None if middle is jnp.sin else ("net/middle", "hidden = middle(hidden)"))
