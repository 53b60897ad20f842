"""What the custom TensorFlow loops share."""

import numpy as np
import tensorflow as tf

from .step import Step


def in_place(fn, args, owners, against=None):
    """A step that updates the `variables` of its `owners`, and returns its loss first."""
    args = tuple(tf.constant(x) if isinstance(x, np.ndarray) else x for x in args)

    def train():
        return float(tf.nest.flatten(fn(*args))[0])

    def state():
        return [np.array(v.numpy()) for owner in owners for v in owner.variables]

    return Step(fn, args, train, state, against)
