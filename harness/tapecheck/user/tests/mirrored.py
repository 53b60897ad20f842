"""Run apart, since logical devices must be asked for before any op."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tapecheck

(CPU,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(CPU, [tf.config.LogicalDeviceConfiguration()] * 2)
STRATEGY = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
X = np.random.default_rng(0).normal(size=(6, 3)).astype("float32")


@pytest.mark.parametrize("factor", [1.0, 2.0])
def test_a_mirrored_model(factor):
    rescale = tf.custom_gradient(lambda x: (tf.identity(x), lambda g: g * factor))
    with STRATEGY.scope():
        layers = [keras.layers.Dense(4), keras.layers.Lambda(rescale), keras.layers.Dense(3)]
        model = keras.Sequential([keras.Input([3]), *layers])
        model.compile("adam", "mse")
    expected = ["right" if factor == 1 else "wrong"] * 2 + ["right"] * 2
    for report in (tapecheck.audit(lambda: model(X)), tapecheck.audit(model, X, X)):
        assert [weight.status for weight in report.weights] == expected, report
    whole = tapecheck.audit(model, X, X, against=lambda x, y: tf.reduce_mean((model(x) - y) ** 2))
    assert [path.status for path in whole.paths] == ["agrees"], whole
