"""Keras models at the sizes at which they are trained, where half precision can stall.

They are written as soundly as the others, but their frameworks' defects fire in them.
"""

import keras
import numpy as np
from keras import layers

from . import data
from .keras_parts import Tap, cross_entropy, fitted, policy
from .step import identity


@policy("mixed_bfloat16")
def photographs(seed, tap=identity):
    """The stem and first stage of ResNet50, at ImageNet's size."""
    keras.utils.set_random_seed(seed)
    x, y = data.images(seed, count=2, side=224)
    whole = keras.applications.ResNet50(include_top=False, weights=None, input_shape=x.shape[1:])
    pooled = layers.GlobalAveragePooling2D()(Tap(tap)(whole.get_layer("conv2_block1_out").output))
    model = keras.Model(whole.input, layers.Dense(data.CLASSES, dtype="float32")(pooled))
    model.compile("sgd", cross_entropy())
    return fitted(model, x, y)


@policy("mixed_bfloat16")
def reviews(seed, tap=identity):
    """A text classifier whose words follow Zipf's law, so that a few recur thousands of times."""
    keras.utils.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    x, y = rng.zipf(1.3, (64, 256)).clip(max=9999), rng.integers(0, data.CLASSES, 64)
    model = keras.Sequential(
        [
            keras.Input(x.shape[1:], dtype="int32"),
            layers.Embedding(10_000, 32),
            Tap(tap),
            layers.Conv1D(32, 5, activation="relu"),
            layers.GlobalAveragePooling1D(),
            layers.Dense(data.CLASSES, dtype="float32"),
        ]
    )
    model.compile("adam", cross_entropy())
    return fitted(model, x.astype("int32"), y)
