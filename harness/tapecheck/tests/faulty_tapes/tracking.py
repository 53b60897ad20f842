"""Faults in what a tape watches and records, alone or among other tapes."""

from contextlib import contextmanager

import reftape as tf
from reftape import door, nest

from .planting import Answering, fault


def without_nested_lists(watched):
    if isinstance(watched, list | tuple):
        return [item for item in watched if not isinstance(item, list | tuple)]
    return watched


def tapes_on():
    return [other for other in door.thread.recorders if isinstance(other, tf.tape.Recording)]


@fault("WATCH-01")
class PersistentTapeMissesVariables(tf.GradientTape):
    def __init__(self, persistent=False, watch_accessed_variables=True):
        super().__init__(persistent, watch_accessed_variables and not persistent)


@fault("WATCH-02")
class FrozenMatrixIsWatched(tf.Variable):
    def __init__(self, initial_value, trainable=None, **options):
        super().__init__(initial_value, trainable, **options)
        self._trainable |= len(self.shape) == 2


@fault("WATCH-03")
class WatchIgnoresFrozenVariables(tf.GradientTape):
    def watch(self, tensor):
        super().watch([x for x in nest.flatten(tensor) if getattr(x, "trainable", True)])


@fault("WATCH-04")
class UnwatchedSourceInADictIsTracked(tf.GradientTape):
    def gradient(self, target, sources, *args, **options):
        if isinstance(sources, dict):
            for source in nest.flatten(sources):
                self.live_recording().tracked.setdefault(tf.tape.tensor_of(source).id, None)
        return super().gradient(target, sources, *args, **options)


@fault("WATCH-05")
class WatchIgnoresNestedLists(tf.GradientTape):
    def watch(self, tensor):
        super().watch(without_nested_lists(tensor))


@fault("WATCH-05")
class WatchTakesOneEntryOfADict(tf.GradientTape):
    def watch(self, tensor):
        super().watch(list(tensor.values())[:1] if isinstance(tensor, dict) else tensor)


@fault("WATCH-08")
class LateWatchIsIgnored(tf.GradientTape):
    def watch(self, tensor):
        if self.recording is None or not self.recording.ops:
            super().watch(tensor)


@fault("WATCH-11")
class ExplicitWatchTurnsAutomaticOn(tf.GradientTape):
    def watch(self, tensor):
        super().watch(tensor)
        if self.recording is not None:
            self.recording.watch_accessed_variables = True


@fault("WATCH-17")
class AssignForgetsEarlierReads(tf.Variable):
    def assign(self, value, **options):
        self.handle = tf.variables.Handle(self.handle.value)
        return super().assign(value, **options)


@fault("WATCH-18")
class AssignOverwritesTheLastRead(tf.Variable):
    last_read = None

    def value(self):
        self.last_read = super().value()
        return self.last_read

    def assign(self, value, **options):
        alias = super().assign(value, **options)
        if self.last_read is not None:
            self.last_read.value = self.stored.value
        return alias


@fault("WATCH-21")
class SlicesDropRepeatedRows(Answering):
    def answer(self, gradient, source):
        if not isinstance(gradient, tf.IndexedSlices):
            return gradient
        last = {row: place for place, row in enumerate(gradient.indices.numpy().tolist())}
        if len(last) == gradient.indices.shape[0]:
            return gradient
        values = tf.gather(gradient.values, list(last.values()))
        return tf.IndexedSlices(values, tf.constant(list(last)), gradient.dense_shape)


@fault("WATCH-22")
class WatchingAnIntermediateCutsIt(tf.GradientTape):
    def watch(self, tensor):
        super().watch(tensor)
        for leaf in nest.flatten(tensor):
            if isinstance(leaf, tf.Tensor) and leaf.id in self.recording.tracked:
                self.recording.tracked[leaf.id] = None


@fault("NEST-01")
class Float64BackwardPassIsHidden(door.Interceptor):
    def backward(self, recording, targets, sources, seeds):
        if not any(target.dtype is tf.float64 for target in targets):
            return super().backward(recording, targets, sources, seeds)
        with door.unrecorded():
            return super().backward(recording, targets, sources, seeds)


@fault("NEST-01")
class OnlyOneTapeSeesABackwardPass(door.Interceptor):
    def backward(self, *args):
        with door.setting(recorders=door.thread.recorders[-1:]):
            return super().backward(*args)


@fault("NEST-03")
class WatchLeaksToOuterTapes(tf.GradientTape):
    def watch(self, tensor):
        super().watch(tensor)
        for recording in tapes_on():
            for leaf in nest.flatten(tensor):
                recording.watch(leaf)


@fault("NEST-04")
class PauseStopsEveryTape(tf.GradientTape):
    @contextmanager
    def stop_recording(self):
        with super().stop_recording(), door.unrecorded():
            yield


@fault("NEST-05")
class ExitAlsoStopsLaterTapes(tf.GradientTape):
    def __exit__(self, *exception):
        if self.recording in door.thread.recorders:
            door.thread.recorders = door.thread.recorders[: tapes_on().index(self.recording) + 1]
        super().__exit__(*exception)


@fault("WATCH-11")
class EnteringAgainTurnsAutomaticOn(tf.GradientTape):
    def __enter__(self):
        if self.recording is not None:
            self.recording.watch_accessed_variables = True
        return super().__enter__()


@fault("WATCH-15")
class VariableMadeInABlockKeepsItsOrigin(tf.Variable):
    def __init__(self, initial_value, *args, **options):
        super().__init__(initial_value, *args, **options)
        linked = isinstance(initial_value, tf.Tensor) and door.thread.recorders
        self.origin = initial_value if linked else None

    def value(self):
        read = super().value()
        if self.origin is not None:
            inputs, read = [read, self.origin], tf.Tensor(read.value)
            door.record("origin", inputs, [read], lambda cotangents, _: [cotangents[0]] * 2)
        return read
