"""Synthetic batches, as NumPy arrays. The same seed gives the same batch."""

import numpy as np

CLASSES, WORDS, USERS, ITEMS = 5, 40, 12, 20


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def images(seed, count=8, side=8, channels=3):
    """Pixels from 0 to 1, and a class for each image."""
    rng = np.random.default_rng(seed)
    pixels = rng.random((count, side, side, channels), "float32")
    return pixels, rng.integers(0, CLASSES, count, "int32")


def binary_images(seed):
    """Eight flat images of 36 pixels, each 0 or 1."""
    return (normal(seed, 8, 36) > 0.5).astype("float32")


def sentences(seed, count=8, length=8):
    """Tokens, padded at the end with 0, and a class for each sentence."""
    rng = np.random.default_rng(seed)
    tokens = rng.integers(1, WORDS, (count, length), "int32")
    tokens[np.arange(length) >= rng.integers(length // 2, length + 1, (count, 1))] = 0
    return tokens, rng.integers(0, CLASSES, count, "int32")


def text(seed, count=4, length=8):
    """Tokens without padding, and the token that follows each."""
    tokens = np.random.default_rng(seed).integers(1, WORDS, (count, length + 1), "int32")
    return tokens[:, :-1], tokens[:, 1:]


def ratings(seed, count=16):
    """Users, items and stars. Some users and items recur, and some do not occur."""
    rng = np.random.default_rng(seed)
    users, items = (rng.integers(0, size, count, "int32") for size in (USERS, ITEMS))
    return users, items, rng.integers(1, 6, count).astype("float32")


def curve(seed, count=16, features=2, dtype="float32"):
    """Points, and a column of noisy values of a smooth function at them."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (count, features))
    y = np.sin(x.sum(1, keepdims=True)) + 0.1 * rng.normal(size=(count, 1))
    return x.astype(dtype), y.astype(dtype)
