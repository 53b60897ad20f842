"""A tape that can say where a gradient was lost, and how to get it back."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

import tensorflow as tf

from tapecheck.core.errors import UsageError
from tapecheck.frameworks.tensorflow.live.hooks import missing, next_serial
from tapecheck.frameworks.tensorflow.live.log import Log, nodes_of
from tapecheck.frameworks.tensorflow.live.places import Place, place_of, users_frame
from tapecheck.frameworks.tensorflow.live.variables import name_of, unwrapped
from tapecheck.frameworks.tensorflow.live.why.causes import Explanation, NoneCause
from tapecheck.frameworks.tensorflow.live.why.diagnosis import Diagnosis, Experiment, Source
from tapecheck.frameworks.tensorflow.live.why.reading import names_in
from tapecheck.live.nests import named_leaves, told_apart

_INFERRED = (
    "This is inferred from the ops that ran, and an op may still give None for one of its inputs. "
    "To be sure, ask again once tape.gradient has answered."
)


class GradientTape(tf.GradientTape):  # type: ignore[misc]
    """A `tf.GradientTape` that also notes where each op ran, so that it can explain a None."""

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        super().__init__(persistent, watch_accessed_variables)
        for name in ("_tape", "_recording", "_persistent", "_watch_accessed_variables"):
            if not hasattr(self, name):
                raise missing(f"GradientTape.{name}")
        self.log = Log()
        self._listener = ExitStack()
        self._answers: dict[tuple[frozenset[int], int], bool] = {}
        """Whether `gradient` gave None, by the keys of the targets and of the source."""

    def __enter__(self) -> Self:
        is_blank = self._tape is None
        with ExitStack() as listener:
            if tf.executing_eagerly():
                listener.enter_context(self.log.listening(lambda: self._recording))
            super().__enter__()
            self._listener = listener.pop_all()
        if tf.executing_eagerly():
            if is_blank and self.log.edges:
                self._forget()  # PERSIST-08: entering a used-up tape starts a new one.
            self.log.edges.append((next_serial(), here()))
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.close()
        super().__exit__(*exception)
        if len(self.log.edges) % 2:
            self.log.edges.append((next_serial(), here()))

    def watch(self, tensor: Any) -> None:
        super().watch(tensor)
        if tf.executing_eagerly():
            self.log.watch(tensor, here(), effective=self._recording)

    def reset(self) -> None:
        super().reset()
        self._forget()

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: Any = tf.UnconnectedGradients.NONE,
    ) -> Any:
        gradients = super().gradient(target, sources, output_gradients, unconnected_gradients)
        if tf.UnconnectedGradients(unconnected_gradients) == tf.UnconnectedGradients.NONE:
            self._remember(target, sources, gradients)
        return gradients

    def why_none(self, target: Any, sources: Any) -> Explanation:
        """Explain each None in `gradient(target, sources)`, before or after that call."""
        if not self.log.edges:
            raise UsageError("This tape has recorded nothing: use it in a `with` block first.")
        if target is None:
            raise UsageError("The target is None. If it is itself a gradient, ask about that one.")
        names = names_in(users_frame(sys._getframe()))
        named = []
        for path, leaf in named_leaves(sources, names.get(id(sources), "sources")):
            value = unwrapped(leaf)
            if not nodes_of([value]):
                raise UsageError(f"{path} is a {type(leaf).__name__}, not a tensor or a variable.")
            own = name_of(value) if isinstance(value, tf.Variable) else "Variable"
            named.append(Source(names.get(id(leaf), path if own == "Variable" else own), value))
        return self.explain(target, named, here())

    def _forget(self) -> None:
        self.log.forget(here())
        self._answers.clear()

    def _remember(self, target: Any, sources: Any, gradients: Any) -> None:
        targets = keys_of(target)
        pairs = zip(tf.nest.flatten(sources), tf.nest.flatten(gradients), strict=False)
        for source, gradient in pairs:
            for node in nodes_of([source]):
                self._answers[targets, node.key] = gradient is None

    def ask(self, targets: Sequence[Any], sources: Sequence[Source]) -> None:
        try:
            self.gradient(targets, [source.value for source in sources])
        except LookupError as error:
            # NONE-11, and the log shows the op. A KeyError or an IndexError is the user's own.
            if type(error) is not LookupError:
                raise

    def explain(
        self,
        target: Any,
        sources: Sequence[Source],
        asked_at: Place,
        experiment: Experiment | None = None,
    ) -> Explanation:
        if not sources:
            raise UsageError("There is no source: no tensor or variable to differentiate by.")
        tensors = tensors_of(target)
        targets = keys_of(tensors)
        is_open = any((targets, source.node.key) not in self._answers for source in sources)
        if tensors and is_open and self._persistent and not self._recording:
            self.ask(tensors, sources)
        for tensor in tensors:
            self.log.meet(tensor, asked_at)
        automatic = self.watched_variables() if self._watch_accessed_variables else ()
        diagnosis = Diagnosis(
            self.log,
            keys_of([variable for variable in automatic if variable.trainable]),
            nodes_of(tensors),
            asked_at,
            experiment,
        )
        causes, connected, inferred = [], [], False
        for source, name in zip(sources, told_apart([s.name for s in sources]), strict=True):
            is_none = self._answers.get((targets, source.node.key))
            if breaks := diagnosis.breaks(source, is_none):
                causes.append(NoneCause.of(name, *breaks))
            else:
                connected.append(name)
                inferred |= is_none is None
        return Explanation(causes, connected, [_INFERRED] if inferred else [])


def here() -> Place:
    return place_of(sys._getframe())


def tensors_of(target: Any) -> list[Any]:
    """Anything else in it has left TensorFlow, unless it is made of tensors itself."""
    tensors = []
    for leaf in tf.nest.flatten(target):
        if nodes_of([leaf]):
            tensors.append(leaf)
        elif nodes_of(tf.nest.flatten(leaf, expand_composites=True)):
            kind = type(leaf).__name__
            raise UsageError(f"The target holds a {kind}: ask about a plain tensor made from it.")
    return tensors


def keys_of(nest: Any) -> frozenset[int]:
    return frozenset(node.key for node in nodes_of(tf.nest.flatten(nest)))
