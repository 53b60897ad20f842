"""A complex number and its two parts."""

import numpy as np

from reftape.door import Primitive, convert_to_tensor
from reftape.dtypes import common_dtype, float32, float64
from reftape.ops.creation import zeros_like
from reftape.ops.kernels import broadcasting
from reftape.tensor import Array, Tensor, TensorLike


def _complex_kernel(re: Array, im: Array) -> Array:
    dtype = np.complex64 if common_dtype(re, im) is float32 else np.complex128
    result = np.empty(np.broadcast_shapes(re.shape, im.shape), dtype)
    result.real, result.imag = re, im
    return result


_complex = broadcasting("complex", _complex_kernel, lambda g, *_: real(g), lambda g, *_: imag(g))
_real = Primitive("real", np.real, lambda g: complex(g, zeros_like(g)), saves="nothing")
_imag = Primitive("imag", np.imag, lambda g: complex(zeros_like(g), g), saves="nothing")


def complex(real: TensorLike, imag: TensorLike, name: str | None = None) -> Tensor:
    re, im = convert_to_tensor(real), convert_to_tensor(imag)
    if re.dtype is not im.dtype or re.dtype not in {float32, float64}:
        raise TypeError("The parts of a complex number must be both float32 or both float64.")
    return _complex(re, im)


def real(input: TensorLike, name: str | None = None) -> Tensor:
    x = convert_to_tensor(input)
    return _real(x) if x.dtype.is_complex else x  # WATCH-23


def imag(input: TensorLike, name: str | None = None) -> Tensor:
    x = convert_to_tensor(input)
    return _imag(x) if x.dtype.is_complex else zeros_like(x)
