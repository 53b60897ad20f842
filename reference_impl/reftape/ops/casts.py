"""From one dtype to another."""

from typing import Any

import numpy as np

import reftape as tf
from reftape import dtypes
from reftape.conversion import convert_to_tensor, is_tensor
from reftape.door import Gradient, Primitive
from reftape.dtypes import DType, as_dtype
from reftape.errors import UnimplementedError
from reftape.ops.kernels import always, broadcasting, common_dtype, no_gradient_defined
from reftape.tensor import Array, IndexedSlices, Tensor, TensorLike


def _cast_kernel(x: Array, *, source: DType, dtype: DType) -> Array:
    if dtypes.string in {source, dtype}:
        raise UnimplementedError(f"Cannot cast {source.name} to {dtype.name}.")
    return (x if dtype.is_complex else x.real).astype(dtype.as_numpy_dtype)


def _cast_back(g: Gradient, *, source: DType, dtype: DType) -> Gradient:
    """The cotangent is rounded like any value (INT-09), and none comes from integers (INT-05)."""
    return cast(g, source) if source.is_differentiable and g.dtype.is_differentiable else None


_cast = Primitive("cast", _cast_kernel, _cast_back, saves="nothing", keeps_slices=always)


def cast(x: TensorLike, dtype: Any, name: str | None = None) -> Tensor:
    """`IndexedSlices` stay sparse."""
    dtype = as_dtype(dtype)
    if isinstance(x, IndexedSlices):
        x = x.with_values(cast(x.values, dtype))
    if is_tensor(x) and x.dtype is dtype:
        same: Tensor = x  # WATCH-23: the argument itself, even a variable.
        return same
    tensor = convert_to_tensor(x)
    return tensor if tensor.dtype is dtype else _cast(tensor, source=tensor.dtype, dtype=dtype)


def _bitcast_kernel(x: Array, *, dtype: DType) -> Any:
    if x.itemsize == dtype.size:
        return x.view(dtype.as_numpy_dtype)
    if x.itemsize > dtype.size:
        return np.ascontiguousarray(x[..., np.newaxis]).view(dtype.as_numpy_dtype)
    return np.ascontiguousarray(x).view(dtype.as_numpy_dtype).squeeze(-1)


_bitcast = Primitive("bitcast", _bitcast_kernel, no_gradient_defined, saves="nothing")


def bitcast(input: TensorLike, type: Any, name: str | None = None) -> Tensor:
    return _bitcast(convert_to_tensor(input), dtype=as_dtype(type))


def _complex_kernel(re: Array, im: Array) -> Array:
    dtype = np.complex64 if common_dtype(re, im) is dtypes.float32 else np.complex128
    result = np.empty(np.broadcast_shapes(re.shape, im.shape), dtype)
    result.real, result.imag = re, im
    return result


_complex = broadcasting("complex", _complex_kernel, lambda g, *_: real(g), lambda g, *_: imag(g))
_real = Primitive("real", np.real, lambda g: complex(g, tf.zeros_like(g)), saves="nothing")
_imag = Primitive("imag", np.imag, lambda g: complex(tf.zeros_like(g), g), saves="nothing")
_conj = Primitive("conj", np.conj, lambda g: conj(g), saves="nothing")


def complex(real: TensorLike, imag: TensorLike, name: str | None = None) -> Tensor:
    re, im = convert_to_tensor(real), convert_to_tensor(imag)
    if re.dtype is not im.dtype or re.dtype not in {dtypes.float32, dtypes.float64}:
        raise TypeError("The parts of a complex number must be both float32 or both float64.")
    return _complex(re, im)


def real(input: TensorLike, name: str | None = None) -> Tensor:
    x = convert_to_tensor(input)
    return _real(x) if x.dtype.is_complex else x  # WATCH-23


def imag(input: TensorLike, name: str | None = None) -> Tensor:
    x = convert_to_tensor(input)
    return _imag(x) if x.dtype.is_complex else tf.zeros_like(x)


def conj(x: TensorLike, name: str | None = None) -> Tensor:
    tensor = convert_to_tensor(x)
    return _conj(tensor) if tensor.dtype.is_complex else tensor  # WATCH-23
