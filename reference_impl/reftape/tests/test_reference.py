"""What TensorFlow cannot vouch for: the door, and places where it is wrong or has more."""

import math
import threading

import numpy as np
import pytest

import reftape as tf
from reftape.door import Interceptor, intercept, thread


def derivative(f):
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = f(x)
        return tape.gradient(y, x)

    return slope


def test_an_interceptor_sees_forward_and_backward_ops():
    seen = []

    class Tracer(Interceptor):
        def evaluate(self, primitive, inputs, params):
            seen.append(primitive.name)
            return super().evaluate(primitive, inputs, params)

    with intercept(Tracer()):
        derivative(tf.sin)(tf.constant(1.0))
    assert seen == ["sin", "cos", "multiply"]


def test_an_interceptor_can_replace_a_derivative():
    class SteepAtZero(Interceptor):
        def pull_back(self, primitive, index, g, saved, params):
            return (
                g
                if primitive.name == "abs"
                else super().pull_back(primitive, index, g, saved, params)
            )

    with intercept(SteepAtZero()):
        assert derivative(tf.abs)(tf.constant(0.0)) == 1
    assert derivative(tf.abs)(tf.constant(0.0)) == 0


def test_a_tape_left_on_does_not_outlive_an_interception():
    with intercept(Interceptor()):
        tf.GradientTape().__enter__()
        assert thread.recorders
    assert not thread.recorders


def test_each_thread_differentiates_by_itself():
    v, both_recording, found = tf.Variable(3.0), threading.Barrier(2), {}

    def work(power):
        with tf.GradientTape() as tape:
            both_recording.wait()
            y = v**power
            both_recording.wait()
        found[power] = float(tape.gradient(y, v)), len(tape.watched_variables())

    threads = [threading.Thread(target=work, args=[power]) for power in (2, 3)]
    for one in threads:
        one.start()
    for one in threads:
        one.join()
    assert found == {2: (6, 1), 3: (27, 1)}


def test_accumulators_nest():
    x, one = tf.constant(1.0, tf.float64), tf.constant(1.0, tf.float64)
    with (
        tf.autodiff.ForwardAccumulator(x, one) as outer,
        tf.autodiff.ForwardAccumulator(x, one) as inner,
    ):
        m = tf.sin(x)
        y = m * m * m
    right = 6 * math.sin(1) * math.cos(1) ** 2 - 3 * math.sin(1) ** 3
    assert float(outer.jvp(inner.jvp(y))) == pytest.approx(right, rel=1e-14)


@pytest.mark.parametrize(
    ("f", "x", "order", "right"),
    [
        (lambda t: tf.math.cumprod([t, t])[1], 0.0, 2, 2),
        (lambda t: tf.reduce_prod([t, t]), 0.0, 2, 2),
        (lambda y: tf.atan2(y, 1e-20), 1e-20, 1, 5e19),
        (lambda x: x**1e-20, 1e-20, 2, -1e20),
        (lambda x: tf.norm([x, x]), 1e20, 1, math.sqrt(2)),
        (lambda x: tf.nn.selu(x), -1e-20, 2, 1.7580993),
        (tf.math.reduce_std, 0.75, 1, 0),
        (tf.tanh, np.float64(0), 3, -2),
    ],
)
def test_derivatives_are_right_at_hard_points(f, x, order, right):
    for _ in range(order):
        f = derivative(f)
    assert float(f(tf.constant(x))) == pytest.approx(right, rel=1e-6)


def test_a_module_finds_each_variable_once_and_its_own_first():
    inner, outer = tf.Module(), tf.Module()
    inner.w = tf.Variable(1.0, name="w")
    outer.a = [inner, {"again": inner}]
    outer.frozen = tf.Variable(2.0, trainable=False, name="frozen")
    outer.z = tf.Variable(3.0, name="z")
    assert [v.name for v in outer.variables] == ["frozen:0", "z:0", "w:0"]
    assert [v.name for v in outer.trainable_variables] == ["z:0", "w:0"]


def test_a_dense_layer_refuses_an_unknown_activation():
    with pytest.raises(ValueError, match="rleu"):
        tf.keras.layers.Dense(2, activation="rleu")
