"""The reference with wrong values and exceptions, as the subject `...broken_ops:tf`."""

import types

import numpy as np

import reftape


class InternalError(Exception):
    pass


def _raising(error):
    def op(*operands):
        raise error

    return op


def _raising_backwards(function, error):
    return reftape.custom_gradient(lambda x: (function(x), _raising(error)))


def _picky_sigmoid(x):
    if np.any(x.numpy().real < 0):
        raise ValueError("negative")
    return reftape.sigmoid(x)


class _BrokenTape(reftape.GradientTape):
    def jacobian(self, target, sources, experimental_use_pfor=True):
        raise ValueError("INTERNAL: no device" if experimental_use_pfor else "one day")


tf = types.ModuleType("broken")
vars(tf).update(vars(reftape))
tf.GradientTape = _BrokenTape
tf.sin = lambda x: reftape.sin(x) * float("nan")
tf.cos = lambda x: reftape.cos(x) * 3
tf.exp = lambda x: reftape.exp(x) + 1  # Its gradient is right.
tf.matmul = lambda a, b, **args: reftape.matmul(a, b, **args) + 8
tf.negative = lambda x: reftape.stack([-x, -x])
tf.square = lambda x: None
tf.tanh = _raising(InternalError("CUDA_ERROR_ILLEGAL_ADDRESS"))
tf.floor = _raising(ZeroDivisionError())
tf.sign = _raising(NotImplementedError())
tf.maximum = _raising(TypeError("floats of 32 bits, please"))
tf.nn = types.SimpleNamespace(**vars(reftape.nn) | {"sigmoid": _picky_sigmoid})
tf.sqrt = _raising_backwards(reftape.sqrt, InternalError("out of luck"))
