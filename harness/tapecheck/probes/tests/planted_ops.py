"""The reference with faults in some ops and its Jacobian, as the subject `...planted_ops:tf`."""

import types

import numpy as np

import reftape


def _spoiled(function, slope, spoil):
    """The slope is multiplied by `spoil` of the input."""

    @reftape.custom_gradient
    def op(x):
        factor = np.asarray(spoil(x.numpy())).astype(x.numpy().dtype)
        return function(x), lambda upstream: upstream * slope(x) * reftape.constant(factor)

    return op


tf = types.ModuleType("planted")
vars(tf).update(vars(reftape))
tf.sin = _spoiled(reftape.sin, reftape.cos, lambda x: np.where((x == 0) | (x == 1), 0.5, 1))
tf.exp = _spoiled(reftape.exp, reftape.exp, lambda x: np.full(np.shape(x), 1.25))
tf.tanh = _spoiled(
    reftape.tanh, lambda x: 1 - reftape.tanh(x) ** 2, lambda x: 1 + 1e-12 / (abs(x) + 1e-30)
)


class _TapeWithoutJacobians(reftape.GradientTape):
    def jacobian(self, target, sources, experimental_use_pfor=True):
        raise ValueError("one day")


tf.GradientTape = _TapeWithoutJacobians
