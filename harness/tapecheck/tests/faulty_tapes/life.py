"""Faults in a tape's life cycle."""

from contextlib import contextmanager, nullcontext
from typing import ClassVar

import reftape as tf
from reftape import door, nest

from .planting import Answering, dense, fault


@fault("PERSIST-01")
class AnswerOfNoneIsFree(tf.GradientTape):
    def gradient(self, *args, **options):
        recording = self.live_recording()
        ops = list(recording.ops)
        gradients = super().gradient(*args, **options)
        if all(gradient is None for gradient in nest.flatten(gradients)):
            self.recording, recording.ops = recording, ops
        return gradients


@fault("PERSIST-01")
class UsedTapeAnswersNone(tf.GradientTape):
    def gradient(self, target, sources, *args, **options):
        if self.recording is None:
            return nest.map_structure(lambda source: None, sources)
        return super().gradient(target, sources, *args, **options)


@fault("PERSIST-02")
class ThirdCallIsNone(Answering):
    def answer(self, gradient, source):
        return None if self.calls == 3 else gradient


@fault("PERSIST-02")
class VariableGradientsAccumulate(Answering):
    def answer(self, gradient, source):
        if gradient is None or not self.persistent or not isinstance(source, tf.Variable):
            return gradient
        totals = vars(self).setdefault("totals", {})
        key = source.handle.id
        totals[key] = dense(gradient) + totals[key] if key in totals else gradient
        return totals[key]


@fault("PERSIST-03")
class GradientInsideTheBlockRaises(tf.GradientTape):
    def gradient(self, *args, **options):
        if self.is_on and not self.persistent:
            raise RuntimeError("The tape is still recording.")
        return super().gradient(*args, **options)


@fault("PERSIST-04")
class OwnBackwardPassIsNotRecorded(tf.GradientTape):
    def gradient(self, *args, **options):
        with self.stop_recording() if self.is_on and self.persistent else nullcontext():
            return super().gradient(*args, **options)


@fault("PERSIST-07")
class EnteringAgainForgetsOps(tf.GradientTape):
    def __enter__(self):
        if self.recording is not None and not self.is_on:
            self.recording.ops = []
            self.recording.tracked = dict.fromkeys(self.recording.tracked)
        return super().__enter__()


@fault("PERSIST-09")
class ResetKeepsWatches(tf.GradientTape):
    def reset(self):
        before = self.recording
        super().reset()
        self.recording.tracked = {x: None for x, maker in before.tracked.items() if maker is None}


@fault("PERSIST-09")
class ResetDropsPersistence(tf.GradientTape):
    def reset(self):
        self.persistent = False
        super().reset()


@fault("PERSIST-10")
class PersistentTapeDoesNotPause(tf.GradientTape):
    @contextmanager
    def stop_recording(self):
        with super().stop_recording(), self.resumed() if self.persistent else nullcontext():
            yield


@fault("PERSIST-10")
class PauseForgetsAutomaticWatching(tf.GradientTape):
    @contextmanager
    def stop_recording(self):
        with super().stop_recording():
            yield
        self.recording.watch_accessed_variables = False


@fault("PERSIST-09")
class ResetTurnsAutomaticOn(tf.GradientTape):
    def reset(self):
        super().reset()
        self.recording.watch_accessed_variables = True


@fault("NEST-04")
class LeavingAnInnerPauseEndsTheOuterOne(tf.GradientTape):
    paused: ClassVar = []

    @contextmanager
    def stop_recording(self):
        with super().stop_recording():
            self.paused.append(self)
            try:
                yield
            finally:
                self.paused.remove(self)
                others = door.thread.recorders
                door.thread.recorders = [x for x in others if x is not self.recording]
        for other in self.paused:
            if other.recording is not None and other.recording not in door.thread.recorders:
                door.thread.recorders = [*door.thread.recorders, other.recording]
