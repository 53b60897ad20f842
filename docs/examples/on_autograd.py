"""autograd as a subject: `tapecheck check -s on_autograd:lib,mode=vjp`."""

from types import SimpleNamespace

import autograd
import autograd.numpy
import autograd.scipy
from autograd.builtins import list as traced_list


def vjp(f, *operands):
    pullback, outputs = autograd.make_vjp(lambda xs: traced_list(f(*xs)))(list(operands))
    return outputs, pullback


lib = SimpleNamespace(
    numpy=autograd.numpy,
    scipy=autograd.scipy,
    vjp=vjp,
    dtypes=["float32", "float64", "complex128"],
    conjugates=False,
)
