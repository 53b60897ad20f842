"""Random tensors, for examples. The streams are NumPy's, so the numbers are not TensorFlow's."""

from typing import Any

import numpy as np

from reftape.conversion import integers
from reftape.dtypes import as_dtype, float32
from reftape.ops.creation import constant
from reftape.tensor import Tensor

_generator = np.random.default_rng()


def set_seed(seed: int | None) -> None:
    _generator.bit_generator.state = np.random.default_rng(seed).bit_generator.state


def normal(
    shape: Any, mean: float = 0.0, stddev: float = 1.0, dtype: Any = float32, seed: Any = None
) -> Tensor:
    return constant(_stream(seed).normal(mean, stddev, integers(shape)), dtype)


def uniform(
    shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = float32, seed: Any = None
) -> Tensor:
    if not as_dtype(dtype).is_integer:
        high = 1 if maxval is None else maxval
        return constant(_stream(seed).uniform(minval, high, integers(shape)), dtype)
    if maxval is None:
        raise ValueError("Random integers need a maxval.")
    return constant(_stream(seed).integers(minval, maxval, integers(shape)), dtype)


def _stream(seed: int | None) -> np.random.Generator:
    return _generator if seed is None else np.random.default_rng(seed)
