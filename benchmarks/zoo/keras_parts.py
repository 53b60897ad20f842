"""What the steps that use Keras share, on either back end."""

from contextlib import contextmanager

import keras
import numpy as np

from .step import Step


class Tap(keras.layers.Layer):
    """Applies `tap`, and passes the mask on."""

    def __init__(self, tap):
        super().__init__(name="tap")
        self.tap = tap
        self.supports_masking = True

    def call(self, x):
        return self.tap(x)

    def compute_output_shape(self, input_shape):
        return input_shape


@contextmanager
def policy(name):
    """Sets the global dtype policy, and puts it back for the next builder."""
    before = keras.mixed_precision.global_policy()
    keras.mixed_precision.set_global_policy(name)
    try:
        yield
    finally:
        keras.mixed_precision.set_global_policy(before)


def cross_entropy(**options):
    return keras.losses.SparseCategoricalCrossentropy(from_logits=True, **options)


def fitted(model, x, y):
    """The step that `fit` takes with a compiled model, on (x, y) as one batch."""
    model.optimizer.build(model.trainable_variables)

    def train():
        history = model.fit(x, y, batch_size=len(y), shuffle=False, verbose=0)
        return float(history.history["loss"][0])

    def state():
        return [np.array(v.numpy()) for v in (*model.variables, *model.optimizer.variables)]

    return Step(model, (x, y), train, state)
