"""Faults in the derivative of one op."""

import reftape as tf
from reftape import door

from .planting import dense, fault


class WrongRule(door.Interceptor):
    """Passes the true cotangent of each input of the op named `op` through `alter`."""

    op = ""

    def pull_back(self, primitive, index, g, saved, params):
        true = super().pull_back(primitive, index, g, saved, params)
        if primitive.name != self.op or true is None:
            return true
        return self.alter(dense(true), index, g, saved)


@fault(None)
class TanhIsOffByAThousandth(WrongRule):
    op = "tanh"

    def alter(self, true, index, g, saved):
        return true * 1.001


@fault(None)
class CosHasTheWrongSignInFloat64(WrongRule):
    op = "cos"

    def alter(self, true, index, g, saved):
        return -true if true.dtype is tf.float64 else true


@fault(None)
class SquareMatmulTransposesItsSecondGradient(WrongRule):
    op = "matmul"

    def alter(self, true, index, g, saved):
        square = true.ndim == 2 and true.shape[0] == true.shape[1]
        return tf.transpose(true) if index == 1 and square else true


@fault("TARGET-04")
class BroadcastSubtrahendIsAveraged(WrongRule):
    op = "subtract"

    def alter(self, true, index, g, saved):
        return true * (true.value.size / max(dense(g).value.size, 1)) if index == 1 else true


@fault("NEST-01")
class SinHasNoSecondDerivative(WrongRule):
    op = "sin"

    def alter(self, true, index, g, saved):
        return g * tf.stop_gradient(tf.cos(saved[0]))


@fault("KINK-01")
class AbsHasSlopeOneAtZero(WrongRule):
    op = "abs"

    def alter(self, true, index, g, saved):
        return tf.where(tf.equal(saved[0], 0), g, true)


@fault("KINK-03")
class MaximumGivesATieToBoth(WrongRule):
    op = "maximum"

    def alter(self, true, index, g, saved):
        a, b = saved
        return tf.where(tf.equal(a, b), g, true) if a.shape == b.shape else true
