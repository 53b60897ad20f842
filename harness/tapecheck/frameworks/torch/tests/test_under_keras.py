"""Keras on its PyTorch back end."""

import os

import numpy as np
import pytest

import tapecheck

if os.environ.get("KERAS_BACKEND") != "torch":
    pytest.skip("Keras has another back end here", allow_module_level=True)
keras = pytest.importorskip("keras")


class Bent(keras.Layer):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def call(self, x):
        @keras.ops.custom_gradient
        def bent(x):
            return x * 1, lambda *_, upstream: upstream * self.factor

        return bent(x)


@pytest.mark.parametrize("factor", [1.0, 1.5])
def test_the_step_of_fit_is_judged_and_left_as_it_was(factor):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    hidden = [
        layers.Dense(8, "tanh", name="first"),
        layers.BatchNormalization(),
        layers.Dropout(0.25),
    ]
    model = keras.Sequential([keras.Input([4]), *hidden, Bent(factor), layers.Dense(1)])
    model.compile("adam", "mse")
    x, y = np.random.default_rng(0).normal(size=(16, 4)), np.ones((16, 1))
    before = [x.copy() for x in model.get_weights()]
    report = tapecheck.audit(model, x, y)
    assert report.ok == (factor == 1), report
    assert any(weight.name.endswith("first/kernel") for weight in report.weights)
    assert all(map(np.array_equal, before, model.get_weights()))
    assert model.optimizer.iterations.numpy() == 0
