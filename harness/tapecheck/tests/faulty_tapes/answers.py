"""Faults in what `gradient`, the Jacobians and custom gradients answer."""

import functools
import inspect
from contextlib import contextmanager

import reftape as tf
from reftape import door, nest

from .planting import Answering, dense, fault, zeros_for


def distinct(leaves):
    return list({id(leaf): leaf for leaf in leaves}.values())


@contextmanager
def as_leaves(recording, cut):
    """A block in which the tape forgets what made these tensors."""
    tracked = recording.tracked
    recording.tracked = {x: None if x in cut else maker for x, maker in tracked.items()}
    try:
        yield
    finally:
        recording.tracked |= tracked


@fault("NONE-01")
class NoneIsZeroInADict(Answering):
    def answer(self, gradient, source):
        hidden = gradient is None and isinstance(self.sources, dict)
        return zeros_for(source) if hidden else gradient


@fault("NONE-01")
class NoneIsZeroForAVariable(Answering):
    def answer(self, gradient, source):
        hidden = gradient is None and isinstance(source, tf.Variable)
        return zeros_for(source) if hidden else gradient


@fault("NONE-02")
class ZerosAreAlwaysFloat32(tf.GradientTape):
    def gradient(self, target, sources, output_gradients=None, unconnected_gradients="none"):
        zero = tf.UnconnectedGradients(unconnected_gradients) is tf.UnconnectedGradients.ZERO
        return nest.map_structure(
            lambda g, source: tf.zeros(source.shape) if zero and g is None else g,
            super().gradient(target, sources, output_gradients),
            sources,
        )


@fault("NONE-02")
class ZeroIsIgnoredWithASeed(tf.GradientTape):
    def gradient(self, target, sources, output_gradients=None, unconnected_gradients="none"):
        option = unconnected_gradients if output_gradients is None else "none"
        return super().gradient(target, sources, output_gradients, option)


@fault("NONE-08")
class FloorGivesZeros(door.Interceptor):
    def pull_back(self, primitive, index, g, saved, params):
        if primitive.name == "floor":
            return zeros_for(dense(g))
        return super().pull_back(primitive, index, g, saved, params)


@fault("NONE-09")
class ZerosBecomeNone(Answering):
    def answer(self, gradient, source):
        is_zero = isinstance(gradient, tf.Tensor) and not gradient.value.any()
        return None if is_zero else gradient


@fault("NONE-13")
class SourceThatIsTheTargetIsNone(Answering):
    def answer(self, gradient, source):
        return None if source is self.target else gradient


@fault("INT-01")
class IntegerSourceGetsZeros(Answering):
    def answer(self, gradient, source):
        return zeros_for(source) if gradient is None and source.dtype.is_integer else gradient


@fault("INT-05")
class IntegerTargetRaises(tf.GradientTape):
    def gradient(self, target, *args, **options):
        if any(leaf.dtype.is_integer for leaf in nest.flatten(target)):
            raise TypeError("A target must be a float.")
        return super().gradient(target, *args, **options)


@fault("INT-08")
class Float64IsRoundedToFloat32(Answering):
    def answer(self, gradient, source):
        if isinstance(gradient, tf.Tensor) and gradient.dtype is tf.float64:
            return tf.cast(tf.cast(gradient, tf.float32), tf.float64)
        return gradient


@fault("TARGET-01")
class MatrixTargetIsAveraged(tf.GradientTape):
    def gradient(self, target, sources, output_gradients=None, **options):
        if output_gradients is None and isinstance(target, tf.Tensor) and target.ndim == 2:
            output_gradients = tf.fill(target.shape, 1 / max(target.value.size, 1))
            output_gradients = tf.cast(output_gradients, target.dtype)
        return super().gradient(target, sources, output_gradients, **options)


@fault("TARGET-02")
class ThirdTargetIsDropped(door.Interceptor):
    def backward(self, recording, targets, sources, seeds):
        return super().backward(recording, targets[:2], sources, seeds and seeds[:2])


@fault("TARGET-03")
class TupleOfSourcesGivesAList(tf.GradientTape):
    def gradient(self, *args, **options):
        gradients = super().gradient(*args, **options)
        return list(gradients) if isinstance(gradients, tuple) else gradients


@fault("TARGET-04")
class AxisOfOneIsLost(Answering):
    def answer(self, gradient, source):
        is_matrix = isinstance(gradient, tf.Tensor) and gradient.ndim == 2
        return tf.squeeze(gradient) if is_matrix else gradient


@fault("TARGET-05")
class RepeatedTargetCountsOnce(door.Interceptor):
    def backward(self, recording, targets, sources, seeds):
        return super().backward(recording, targets if seeds else distinct(targets), sources, seeds)


@fault("TARGET-05")
class RepeatedSourceIsNone(door.Interceptor):
    def backward(self, recording, targets, sources, seeds):
        gradients = super().backward(recording, targets, sources, seeds)
        ids = [source.id for source in sources]
        return [g if ids.index(ids[place]) == place else None for place, g in enumerate(gradients)]


@fault("TARGET-07")
class IntermediateSourceBlocksThePath(door.Interceptor):
    def backward(self, recording, targets, sources, seeds):
        cut = {source.id for source in sources} - {target.id for target in targets}
        with as_leaves(recording, cut):
            return super().backward(recording, targets, sources, seeds)


@fault("TARGET-10")
class SeedIsIgnoredWhenPersistent(door.Interceptor):
    def backward(self, recording, targets, sources, seeds):
        return super().backward(
            recording, targets, sources, None if recording.persistent else seeds
        )


@fault("TARGET-11")
class SeedsOfOneShapeAreSwapped(door.Interceptor):
    def backward(self, recording, targets, sources, seeds):
        if seeds and len({(target.value.shape, target.dtype) for target in targets}) == 1:
            seeds = seeds[::-1]
        return super().backward(recording, targets, sources, seeds)


@fault("JAC-01")
class SquareJacobianIsTransposed(tf.GradientTape):
    def jacobian(self, *args, **options):
        def flip(jacobian):
            square = jacobian is not None and jacobian.ndim == 2 and len(set(jacobian.shape)) == 1
            return tf.transpose(jacobian) if square else jacobian

        return nest.map_structure(flip, super().jacobian(*args, **options))


@fault("JAC-02")
class UnconnectedJacobianIsZero(tf.GradientTape):
    def jacobian(self, target, sources, unconnected_gradients="none", **options):
        return super().jacobian(target, sources, "zero", **options)


@fault("JAC-10")
class BatchJacobianReversesTheBatch(tf.GradientTape):
    def batch_jacobian(self, *args, **options):
        return super().batch_jacobian(*args, **options)[::-1]


def with_altered_rule(f, alter):
    """`custom_gradient`, with `alter(gradients, arguments)` after the user's backward function."""

    @functools.wraps(f)
    def altered(*args):
        result, grad_fn = f(*args)
        if "variables" in inspect.signature(grad_fn).parameters:
            return result, grad_fn  # Hiding that parameter would be a second fault.
        return result, lambda *cotangents: alter(nest.flatten(grad_fn(*cotangents)), args)

    return tf.custom_gradient(altered)


@fault("CUSTOM-01")
def custom_gradient_is_ignored_for_vectors(f):
    return lambda *args: f(*args)[0] if len(args[0].shape) == 1 else tf.custom_gradient(f)(*args)


@fault("CUSTOM-02")
def custom_none_becomes_zeros(f):
    def fill(gradients, args):
        return [zeros_for(x) if g is None else g for g, x in zip(gradients, args, strict=True)]

    return with_altered_rule(f, fill)


@fault("CUSTOM-10")
def custom_gradient_has_no_second_derivative(f):
    return with_altered_rule(
        f, lambda gradients, args: [None if g is None else tf.stop_gradient(g) for g in gradients]
    )


@fault("FLOW-03")
class SameOpIsFollowedOnlyTwice(door.Interceptor):
    """A loop of three trips or more loses its earliest ones."""

    def backward(self, recording, targets, sources, seeds):
        cut = {
            first.outputs[0]
            for first, *others in zip(*(recording.ops[k:] for k in range(3)), strict=False)
            if all(op.name == first.name != "read_variable" for op in others)
        }
        with as_leaves(recording, cut):
            return super().backward(recording, targets, sources, seeds)


@fault("NONE-11")
class MissingGradientIsNone(tf.GradientTape):
    def gradient(self, target, sources, *args, **options):
        try:
            return super().gradient(target, sources, *args, **options)
        except LookupError:
            self.finish_answer()
            return nest.map_structure(lambda source: None, sources)


@fault("TARGET-03")
class NamedtupleOfSourcesGivesATuple(tf.GradientTape):
    def gradient(self, *args, **options):
        gradients = super().gradient(*args, **options)
        return tuple(gradients) if hasattr(gradients, "_fields") else gradients


@fault("JAC-10")
class BatchJacobianFlattensARankThreeSource(tf.GradientTape):
    def batch_jacobian(self, target, source, *args, **options):
        result = super().batch_jacobian(target, source, *args, **options)
        if len(source.shape) < 3:
            return result
        return tf.reshape(result, [*target.shape, source.shape[1:].num_elements()])


@fault("JAC-10")
class BatchOfOneRowLosesItsAxis(tf.GradientTape):
    def batch_jacobian(self, *args, **options):
        result = super().batch_jacobian(*args, **options)
        return result[0] if result.shape[0] == 1 else result
