"""`GradientTape` and `why_none`: where a TensorFlow gradient was lost, and how to get it back."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Self
from unittest.mock import patch

import numpy as np
import tensorflow as tf

from tapecheck.core.errors import UsageError
from tapecheck.user.callbacks import listening, missing, next_serial, opened_functions
from tapecheck.user.functions.base import flat_arguments
from tapecheck.user.functions.in_tensorflow import (
    TensorFlowFunction,
    is_differentiable,
    require_eager,
)
from tapecheck.user.functions.variables import (
    Snapshot,
    living_variables,
    name_of,
    unwrapped,
    variables_within_reach,
)
from tapecheck.user.nests import named_leaves, replace_leaves, told_apart
from tapecheck.user.tracing.causes import Cause, Explanation
from tapecheck.user.tracing.diagnosis import Diagnosis, Experiment, Source
from tapecheck.user.tracing.log import Log, nodes_of
from tapecheck.user.tracing.places import Place, module_of, place_of, users_frame
from tapecheck.user.tracing.reading import names_in

_INFERRED = (
    "This is inferred from the ops that ran, and an op may still give None for one of its inputs. "
    "To be sure, ask again once tape.gradient has answered."
)


class ExplainingTape(tf.GradientTape):  # type: ignore[misc]
    """A `tf.GradientTape` that also notes where each op ran, so that it can explain a None."""

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        super().__init__(persistent, watch_accessed_variables)
        for name in ("_tape", "_recording", "_persistent", "_watch_accessed_variables"):
            if not hasattr(self, name):
                raise missing(f"GradientTape.{name}")
        self._log = Log()
        self._listener = ExitStack()
        self._answers: dict[tuple[frozenset[int], int], bool] = {}
        """Whether `gradient` gave None, by the keys of the targets and of the source."""

    def __enter__(self) -> Self:
        is_blank = self._tape is None
        with ExitStack() as listener:
            if tf.executing_eagerly():
                add = self._log.add
                listener.enter_context(listening(lambda op: add(op, recording=self._recording)))
            super().__enter__()
            self._listener = listener.pop_all()
        if tf.executing_eagerly():
            if is_blank and self._log.edges:
                self._forget()  # PERSIST-08: entering a used-up tape starts a new one.
            self._log.edges.append((next_serial(), _here()))
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.close()
        super().__exit__(*exception)
        if len(self._log.edges) % 2:
            self._log.edges.append((next_serial(), _here()))

    def watch(self, tensor: Any) -> None:
        super().watch(tensor)
        if tf.executing_eagerly():
            self._log.watch(tensor, _here(), effective=self._recording)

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
        require_eager()
        if not self._log.edges:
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
        return self._explain(target, named, _here())

    def _forget(self) -> None:
        self._log.forget(_here())
        self._answers.clear()

    def _remember(self, target: Any, sources: Any, gradients: Any) -> None:
        targets = _keys(target)
        pairs = zip(tf.nest.flatten(sources), tf.nest.flatten(gradients), strict=False)
        for source, gradient in pairs:
            for node in nodes_of([source]):
                self._answers[targets, node.key] = gradient is None

    def _ask(self, targets: Sequence[Any], sources: Sequence[Source]) -> None:
        try:
            self.gradient(targets, [source.value for source in sources])
        except LookupError as error:
            # NONE-11, and the log shows the op. A KeyError or an IndexError is the user's own.
            if type(error) is not LookupError:
                raise

    def _explain(
        self,
        target: Any,
        sources: Sequence[Source],
        asked_at: Place,
        experiment: Experiment | None = None,
    ) -> Explanation:
        if not sources:
            raise UsageError("There is no source: no tensor or variable to differentiate by.")
        tensors = _tensors_of(target)
        targets = _keys(tensors)
        is_open = any((targets, source.node.key) not in self._answers for source in sources)
        if tensors and is_open and self._persistent and not self._recording:
            self._ask(tensors, sources)
        for tensor in tensors:
            self._log.meet(tensor, asked_at)
        automatic = self.watched_variables() if self._watch_accessed_variables else ()
        diagnosis = Diagnosis(
            self._log,
            _keys([variable for variable in automatic if variable.trainable]),
            nodes_of(tensors),
            asked_at,
            experiment,
        )
        causes, connected, inferred = [], [], False
        for source, name in zip(sources, told_apart([s.name for s in sources]), strict=True):
            is_none = self._answers.get((targets, source.node.key))
            if breaks := diagnosis.breaks(source, is_none):
                causes.append(Cause.of(name, *breaks))
            else:
                connected.append(name)
                inferred |= is_none is None
        return Explanation(causes, connected, [_INFERRED] if inferred else [])


GradientTape = ExplainingTape


def why_none(fn: Callable[..., Any], *args: Any) -> Explanation:
    """Run `fn(*args)` under a tape, and explain each None in the gradient of its result.

    The sources are the arguments, which are watched unless they are variables, and the variables
    that `fn` captures. To tell a trip through NumPy from a source that is unused, `fn` may be run
    again with that source changed. Variables are put back as they were. If `fn` is a whole
    training step, the target is the loss that its own tape differentiates.
    """
    if not callable(fn):
        raise UsageError(
            f"why_none takes a function first, not a {type(fn).__name__}. For a target that is "
            "already computed, use tapecheck.GradientTape and its why_none(target, sources)."
        )
    require_eager()
    trial = _Trial(fn, args)
    tape, target = trial.first
    if target is None:
        raise UsageError("The function returned None: it should return the target, such as a loss.")
    sources = [source for source in trial.sources() if nodes_of([source.value])]
    tensors = _tensors_of(target)
    if tensors and sources:
        tape._ask(tensors, sources)
    explanation = tape._explain(target, sources, trial.place, trial.strangers_changed_by)
    if any(isinstance(source.value, tf.Tensor) for source in sources):
        note = "Arguments that are tensors were watched here. Your own tape must watch them too."
        return replace(explanation, notes=[*explanation.notes, note])
    return explanation


def explain_leaves(function: TensorFlowFunction, chosen: Sequence[int]) -> dict[int, Cause]:
    """Why the gradient of each of these leaves is None, where it is."""
    function.restore()
    inputs = function.prepare([leaf.value for leaf in function.leaves])
    trial = _Trial(function.fn, function.args)
    tape, target = trial.first
    leaves = {i: function.leaves[i] for i in chosen}
    sources = [
        Source(
            leaf.name,
            inputs[i] if leaf.position is None else unwrapped(trial.leaves[leaf.position]),
        )
        for i, leaf in leaves.items()
    ]
    found = {
        c.source: c for c in tape._explain(target, sources, trial.place, trial.strangers_changed_by)
    }
    return {i: found[leaf.name] for i, leaf in leaves.items() if leaf.name in found}


class _Trial:
    """Runs of one function under a tape, each from the same state."""

    def __init__(self, fn: Callable[..., Any], args: Sequence[Any]) -> None:
        self._fn, self._args = fn, tuple(args)
        self._names, self.leaves = flat_arguments(fn, args, tf.constant)
        self._snapshot = Snapshot()
        self.place = _here()
        self.first = self._run(self.leaves)

    def sources(self) -> list[Source]:
        arguments = list(zip(self._names, map(unwrapped, self.leaves), strict=True))
        reachable = [
            pair
            for name, thing in [*arguments, ("fn", self._fn)]
            for pair in variables_within_reach(name, thing)
        ]
        names = {id(variable): name for name, variable in reversed(reachable)}
        captured = [variable for _, variable in reachable if variable.trainable]
        captured += self._variables_used()
        found = {id(value): Source(name, value) for name, value in arguments}
        for variable in filter(is_differentiable, captured):
            name = names.get(id(variable), name_of(variable))
            found.setdefault(id(variable), Source(name, variable))
        return list(found.values())

    def strangers_changed_by(self, source: Any) -> set[int] | None:
        """None if the experiment fails, since the function is random or refuses the change."""
        value = np.asarray(source.numpy())
        shift = np.random.default_rng(0).uniform(0.25, 0.75, value.shape)
        moved = tf.constant(np.asarray(value + shift * np.maximum(abs(value), 1), value.dtype))
        try:
            if self._is_random:
                return None
            if isinstance(source, tf.Variable):
                source.assign(moved)
                return self._changed(self.leaves)
            return self._changed([moved if leaf is source else leaf for leaf in self.leaves])
        except Exception:
            return None
        finally:
            if isinstance(source, tf.Variable):
                source.assign(value)

    @cached_property
    def _is_random(self) -> bool:
        return bool(self._changed(self.leaves))

    def _changed(self, leaves: Sequence[Any]) -> set[int]:
        before, after = self.first[0]._log, self._run(leaves)[0]._log
        changed = set()
        for (key, old), new in zip(
            before.strangers.items(), after.strangers.values(), strict=False
        ):
            if old.place != new.place:
                break  # The function took another branch.
            same = old.tensor.numpy().tobytes() == new.tensor.numpy().tobytes()
            if not same and before.edges_before(key) % 2:
                changed.add(key)
        return changed

    def _run(self, leaves: Sequence[Any]) -> tuple[ExplainingTape, Any]:
        tape = ExplainingTape()
        try:
            with opened_functions(), _ending_at_the_update(), tape:
                tape.watch([x for x in leaves if isinstance(x, tf.Tensor) and is_differentiable(x)])
                target = self._fn(*replace_leaves(self._args, leaves))
        except _Update as update:
            (target,) = update.args
        finally:
            self._snapshot.restore(
                node.key
                for step in tape._log.steps
                if step.writes or step.is_traced
                for node in step.inputs
            )
        for tensor in tf.nest.flatten(target):
            tape._log.meet(tensor, _last_line(self._fn) or self.place)
        return tape, target

    def _variables_used(self) -> Iterator[Any]:
        """Frozen ones only if they lead to the target, and are not a layer's moving averages."""
        tape, target = self.first
        living = living_variables()
        behind = tape._log.ancestors(_keys(target))
        for step in tape._log.steps:
            is_state = (
                getattr(step.place.built_in, "trainable", False)
                or step.is_traced
                or step.place.metric
            )
            for node in step.inputs:
                variable = living.get(node.key)
                if variable is not None and (
                    variable.trainable or (node.key in behind and not is_state)
                ):
                    yield variable


class _Update(BaseException):
    """Carries the loss out of a training step. Keras would reword an `Exception`."""


@contextmanager
def _ending_at_the_update() -> Iterator[None]:
    """A whole training step returns no tensor, or raises: its own tape knows the target."""
    gradient = tf.GradientTape.gradient

    def intercepted(tape: Any, target: Any, sources: Any, *args: Any, **kwargs: Any) -> Any:
        gradients = gradient(tape, target, sources, *args, **kwargs)
        are_weights = all(isinstance(unwrapped(x), tf.Variable) for x in tf.nest.flatten(sources))
        is_lost = any(g is None for g in tf.nest.flatten(gradients))
        if are_weights and (is_lost or module_of(sys._getframe(1)).startswith("keras.")):
            raise _Update(target)
        return gradients

    with patch.object(tf.GradientTape, "gradient", intercepted):
        yield


def _here() -> Place:
    return place_of(sys._getframe())


def _last_line(fn: Callable[..., Any]) -> Place | None:
    code = getattr(fn, "__code__", None)
    if code is None:
        return None
    return Place(code.co_filename, max(line or 0 for _, _, line in code.co_lines()), code)


def _tensors_of(target: Any) -> list[Any]:
    """Anything else in it has left TensorFlow, unless it is made of tensors itself."""
    tensors = []
    for leaf in tf.nest.flatten(target):
        if nodes_of([leaf]):
            tensors.append(leaf)
        elif nodes_of(tf.nest.flatten(leaf, expand_composites=True)):
            kind = type(leaf).__name__
            raise UsageError(f"The target holds a {kind}: ask about a plain tensor made from it.")
    return tensors


def _keys(nest: Any) -> frozenset[int]:
    return frozenset(node.key for node in nodes_of(tf.nest.flatten(nest)))
