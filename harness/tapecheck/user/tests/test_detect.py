"""NumPy arguments with both frameworks imported: the function gets a trial call in JAX first."""

import numpy as np
import pytest

import tapecheck
from tapecheck import UsageError

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
jnp = pytest.importorskip("jax.numpy")

X = np.array([[0.3, -1.2, 0.8], [1.7, 0.5, -0.4]], "float32")


@pytest.mark.parametrize(
    ("matmul", "complaint"), [(jnp.matmul, "contracting dimensions"), (tf.matmul, "ncompatible")]
)
def test_a_function_that_raises_is_quoted_in_its_own_framework(matmul, complaint):
    with pytest.raises(UsageError, match=complaint):
        tapecheck.check_gradient(lambda x: matmul(x, x), X)


def test_the_trial_does_not_spoil_a_model_that_is_not_built_yet():
    model = keras.Sequential([keras.layers.Dense(2), keras.layers.Dense(1)])
    report = tapecheck.check_gradient(model, X, examples=0)
    assert (report.status, len(report.names), len(model.weights)) == ("pass", 5, 4)


def test_the_trial_does_not_spoil_a_traced_function_that_makes_its_variable():
    made = []

    @tf.function(autograph=False)
    def fn(x):
        if not made:
            made.append(tf.Variable(2.0, name="w"))
        return tf.sin(x) * made[0]

    report = tapecheck.check_gradient(fn, X, examples=0)
    assert (report.status, report.names) == ("pass", ["x", "w"])
