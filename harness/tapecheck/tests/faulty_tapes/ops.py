"""Faults in the derivative of one op."""

import reftape as tf
from reftape import door, nest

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


@fault("NONE-04", replaces="stop_gradient")
def stop_gradient_passes_a_variable(input, name=None):
    return tf.identity(input) if isinstance(input, tf.Variable) else tf.stop_gradient(input)


@fault("FLOW-03", replaces="while_loop")
def while_loop_cuts_all_but_its_first_variable(cond, body, loop_vars, **options):
    """Of several float loop variables, only the first carries a gradient into the loop."""
    leaves, seen = nest.flatten(loop_vars), False
    for place, leaf in enumerate(leaves):
        if tf.is_tensor(leaf) and leaf.dtype.is_differentiable:
            leaves[place], seen = tf.stop_gradient(leaf) if seen else leaf, True
    return tf.while_loop(cond, body, nest.pack_sequence_as(loop_vars, leaves), **options)


@fault(None)
class ReversedCumsumForgetsExclusive(door.Interceptor):
    def pull_back(self, primitive, index, g, saved, params):
        if primitive.name == "cumsum" and params["reverse"]:
            params = params | {"exclusive": False}
        return super().pull_back(primitive, index, g, saved, params)


@fault("TARGET-04")
class ColumnDivisorIsOffByAHundredth(WrongRule):
    op = "divide"

    def alter(self, true, index, g, saved):
        column = index == 1 and true.ndim == 2 and true.shape[1] == 1 and g.shape[-1] > 1
        return true * 1.01 if column else true


@fault("INT-10")
class ComplexSquareIsNotConjugated(WrongRule):
    op = "square"

    def alter(self, true, index, g, saved):
        return g * (saved[0] * 2) if true.dtype.is_complex else true


@fault("KINK-04")
class ReduceMinGivesATieToAllAlongAnAxis(door.Interceptor):
    def pull_back(self, primitive, index, g, saved, params):
        true = super().pull_back(primitive, index, g, saved, params)
        if primitive.name != "reduce_min" or len(params["axis"]) == saved[0].ndim:
            return true
        x, axis = saved[0].value, params["axis"]
        if not x.size:
            return true
        ties = (x == x.min(axis, keepdims=True)).sum(axis, keepdims=True)
        return true * tf.constant(ties.astype(x.dtype))
