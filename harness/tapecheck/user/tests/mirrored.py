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


def test_the_callback_gathers_the_batch():
    with STRATEGY.scope():
        model = keras.Sequential([keras.Input([3]), keras.layers.Dense(3)])
        model.compile("adam", "mse")
    x, callback = np.tile(X, (8, 1)), tapecheck.AuditCallback()
    x[34, 0] = np.nan
    model.fit(x, x, 6, shuffle=False, verbose=0, callbacks=[callback])
    assert (callback.first.ok, callback.step) == (True, 5)
    np.testing.assert_equal(callback.batch[0].numpy(), x[30:36])
