"""Small Keras models, on whichever back end is running, and faults to plant in them."""

import keras
import numpy as np
from keras import layers


def scaling(factor):
    """The identity, with a backward pass that multiplies by `factor`."""
    if keras.backend.backend() == "jax":
        import jax

        op = jax.custom_vjp(lambda x: x)
        op.defvjp(lambda x: (x, None), lambda _, g: (g * factor,))
        return op
    import tensorflow as tf

    return tf.custom_gradient(lambda x: (tf.identity(x), lambda g: g * factor))


class Applied(layers.Layer):
    def __init__(self, fn, name="applied"):
        super().__init__(name=name)
        self.fn = fn

    def call(self, x):
        return self.fn(x)  # applied

    def compute_output_shape(self, shape):
        return shape


def bad(factor):
    return Applied(scaling(factor), name="bad")


def dense(*middle):
    """Eight layers or so, with `middle` after the fourth."""
    hidden = [layers.Dense(6, "tanh", name=f"dense{k}") for k in range(7)]
    stack = [*hidden[:4], *middle, *hidden[4:], layers.Dense(3, name="head", dtype="float32")]
    return keras.Sequential([keras.Input([5]), *stack], name="net")


def convolutional(*middle):
    stack = [
        layers.Conv2D(4, 3, name="conv"),
        layers.BatchNormalization(name="norm"),
        layers.ReLU(6.0),
        layers.MaxPool2D(),
        *middle,
        layers.DepthwiseConv2D(3, activation="silu"),
        layers.Dropout(0.3),
        layers.Flatten(),
        layers.Dense(8, "gelu"),
        layers.LayerNormalization(),
        layers.Dense(3, name="head", dtype="float32"),
    ]
    return keras.Sequential([keras.Input([10, 10, 2]), *stack], name="net")


def batch(model):
    return np.random.default_rng(0).normal(size=(4, *model.input_shape[1:])).astype("float32")


def loss_of(model, x=None):
    x = batch(model) if x is None else x
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    return lambda: loss(np.array([0, 1, 2, 1]), model(x, training=True))
