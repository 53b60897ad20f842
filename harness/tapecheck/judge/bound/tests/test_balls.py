"""A ball must hold the rounded result of its op for any operands within theirs."""

import numpy as np
import pytest

import reftape as tf
from reftape.door import intercept
from tapecheck.core.arrays import widened
from tapecheck.judge.bound.balls import Ball
from tapecheck.judge.bound.interceptor import Bounded, BoundInterceptor

LANES = 60
EXPRESSIONS = """
x + y; x - y; x * y; x / y; -x; x ** y; x ** 2; x ** -3; tf.square(x); tf.math.reciprocal(x)
tf.sqrt(x); tf.exp(x); tf.math.log(x); tf.sin(x); tf.cos(x); tf.tanh(x); tf.sigmoid(x); abs(x)
tf.nn.softplus(x); tf.nn.softmax(x); tf.nn.softmax(x, 0); tf.sign(x); tf.nn.relu(x); tf.floor(x)
tf.round(x); tf.maximum(x, y); tf.minimum(x, y); tf.where((x > y) | ~(y <= 0.5), x, y); x == y
tf.cast(x, tf.float16); tf.cast(x, tf.float64); tf.cast(x, tf.int32); tf.cast(x, tf.bool)
tf.reduce_sum(x); tf.reduce_mean(x, 0); tf.reduce_max(x, 1); tf.reduce_min(x, keepdims=True)
tf.add_n([x, y, x]); tf.cumsum(x, 1, True, True); tf.matmul(x, y, True)
tf.matmul(x, y, False, True); tf.transpose(x); x[::-1, 1]; tf.concat([x, tf.ones_like(y)], 1)
tf.stack([x, y], -1); tf.gather(x, [[2, 0], [1, 1]], batch_dims=1); tf.broadcast_to(x, [2, 2, 3])
tf.reshape(x, [-1])
"""
OF_COMPLEX = """
x + y; x - y; x * y; x / y; tf.square(x); tf.exp(x); tf.math.conj(x); tf.reduce_mean(x, 0)
tf.complex(tf.math.imag(x), tf.math.real(y)); tf.cumsum(x, 1); tf.matmul(x, y, True)
"""
CASES = [
    (expression, dtype)
    for text, dtypes in ((EXPRESSIONS, [tf.float16, tf.float32]), (OF_COMPLEX, [tf.complex64]))
    for expression in text.strip().replace("\n", "; ").split("; ")
    for dtype in dtypes
]


@pytest.mark.parametrize(("expression", "dtype"), CASES)
def test_a_ball_holds_every_result(expression, dtype):
    rng = np.random.default_rng(0)
    shape = (2, 2, 3, LANES)
    scale = np.where(np.arange(LANES) % 4, 1, 10 ** rng.uniform(-4, 4, shape))

    def turn():
        return np.exp(1j * rng.uniform(0, 7, shape)) if dtype.is_complex else 1

    actual = (rng.normal(0, 1, shape) * scale * turn()).astype(dtype.as_numpy_dtype)
    radius = np.abs(widened(actual)) * rng.choice([0, 1e-3, 0.1, 1.5], LANES)
    centre = actual + radius * rng.choice([-0.999, 0.5, 0.999], shape) * turn()

    interceptor = BoundInterceptor(LANES, "tf", compiled=False, stands_in=True)
    balls = [
        Bounded(actual[k, ..., 0], dtype, Ball(centre[k], radius[k]), interceptor) for k in (0, 1)
    ]
    with intercept(interceptor), np.errstate(all="ignore"):
        value, allowed = eval(expression, {"tf": tf, "x": balls[0], "y": balls[1]}).ball
    results = [
        eval(expression, {"tf": tf, "x": tf.constant(x), "y": tf.constant(y)}).value
        for x, y in np.moveaxis(actual, -1, 0)
    ]

    is_known = np.isfinite(value) & np.isfinite(allowed)
    error = np.abs(np.stack(results, -1)[is_known] - value[is_known])
    assert is_known.mean() > 0.25
    assert (error <= allowed[is_known] * (1 + 1e-9)).all()
