"""`why_none`: a function is run under the explaining tape, and again to test a suspicion."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from tapecheck.core.errors import UsageError
from tapecheck.frameworks.registry import lives
from tapecheck.frameworks.tensorflow.live.log import nodes_of
from tapecheck.frameworks.tensorflow.live.places import Place
from tapecheck.frameworks.tensorflow.live.protection import Protection
from tapecheck.frameworks.tensorflow.live.tapes import Request
from tapecheck.frameworks.tensorflow.live.variables import (
    is_differentiable,
    name_of,
    untracked_by,
    unwrapped,
    variables_within_reach,
)
from tapecheck.frameworks.tensorflow.live.why.causes import Break, Explanation, NoneCause, Reason
from tapecheck.frameworks.tensorflow.live.why.diagnosis import Source
from tapecheck.frameworks.tensorflow.live.why.tape import GradientTape, here, keys_of, tensors_of
from tapecheck.live.guard import Guard, guarded
from tapecheck.live.nests import replace_leaves
from tapecheck.live.places import Origin, is_library, module_of, stack
from tapecheck.live.seam import UNTRACKED, Enough, Function, Lost, flat_arguments

_PLUMBING = ("tensorflow.", "tapecheck.frameworks.")


def why_none(fn: Callable[..., Any], *args: Any) -> Explanation:
    """Run `fn(*args)` under a tape, and explain each None in the gradient of its result.

    The sources are the arguments, which are watched unless they are variables, and the variables
    that `fn` captures. To tell a trip through NumPy from a source that is unused, `fn` may be run
    again with that source changed. All is then put back as it was. If `fn` is a whole training
    step, the target is the loss that its own tape differentiates.
    """
    if not callable(fn):
        raise UsageError(
            f"why_none takes a function first, not a {type(fn).__name__}. For a target that is "
            "already computed, use tapecheck.GradientTape and its why_none(target, sources)."
        )
    return guarded(lives(), [fn, *args], _why_none)


def _why_none(guard: Guard) -> Explanation:
    fn, *args = guard.subjects
    trial = _Trial(guard, fn, args)
    tape, target = trial.first
    if target is None:
        raise UsageError("The function returned None: it should return the target, such as a loss.")
    sources = [source for source in trial.sources() if nodes_of([source.value])]
    if not (sources or tape.log.steps or tensors_of(target)):
        raise UsageError(
            "There is no source: the function runs no op of TensorFlow, which alone gives None. "
            "tapecheck.audit finds the weights that get no gradient in any framework."
        )
    if (tensors := tensors_of(target)) and sources:
        tape.ask(tensors, sources)
    explanation = trial.with_more(trial.explain(sources), sources)
    guard.keep_what_was_built()
    if any(isinstance(source.value, tf.Tensor) for source in sources):
        note = "Arguments that are tensors were watched here. Your own tape must watch them too."
        return replace(explanation, notes=[*explanation.notes, note])
    return explanation


def explain_leaves(function: Function, chosen: Sequence[int]) -> dict[int, Lost]:
    function.guard.reset()
    trial, sources = _Trial(function.guard, function.fn, function.args), {}
    for i in chosen:
        position = function.leaves[i].position
        value = function.variables[i] if position is None else unwrapped(trial.leaves[position])
        sources[i] = Source(function.leaves[i].name, value)
    found = {
        x.source: (
            x.detail if x.certain else f"Probably: {x.detail}",
            x.fix,
            Origin(x.file, x.line, x.layer),
        )
        for x in trial.explain(list(sources.values()))
    }
    return {i: found[source.name] for i, source in sources.items() if source.name in found}


class _Trial:
    """Runs of one function under a tape, each from the same variables."""

    def __init__(self, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]) -> None:
        self._guard, self._fn, self._args = guard, fn, tuple(args)
        self._names, self.leaves = flat_arguments(fn, args, tf.constant)
        self._place = here()
        self.first = self._run(self.leaves)

    def explain(self, sources: Sequence[Source]) -> Explanation:
        tape, target = self.first
        return tape.explain(target, sources, self._place, self._changed_by)

    def with_more(self, explanation: Explanation, sources: Sequence[Source]) -> Explanation:
        """Some gradients are lost only in a trace, and some are never asked for."""
        protection, more = self._guard.kept[Protection], list[NoneCause]()
        connected = [source for source in sources if source.name in explanation.connected]
        if protection.modes and connected:
            with suppress(Exception), protection.traced_anew({}):
                tape, target = self._run(self.leaves)
                if keys_of(target):  # A step's own target stays inside its trace.
                    tape.ask(tensors_of(target), connected)
                    more += tape.explain(target, connected, self._place, None)
        places = {id(step.place.keras_layer): step.place for step in self.first[0].log.steps}
        strays = {id(x): at for at in places.values() for x in untracked_by(at.keras_layer)}
        for source in (x for x in connected if id(x.value) in strays):
            found = Break(Reason.UNTRACKED, strays[id(source.value)], UNTRACKED[0])
            more.append(NoneCause.of(source.name, found))
        lost = {cause.source: cause for cause in more}
        rest = [name for name in explanation.connected if name not in lost]
        return replace(explanation, causes=[*explanation.causes, *lost.values()], connected=rest)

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

    def _changed_by(self, source: Any) -> set[int] | None:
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

    @cached_property
    def _is_random(self) -> bool:
        return bool(self._changed(self.leaves))

    def _changed(self, leaves: Sequence[Any]) -> set[int]:
        log = self.first[0].log
        changed = log.changed_in(self._run(leaves)[0].log)
        return {key for key in changed if log.edges_before(key) % 2}

    def _run(self, leaves: Sequence[Any]) -> tuple[GradientTape, Any]:
        tape = GradientTape()
        try:
            with tape, self._guard.kept[Protection].tapes.listening(_end_at_the_update):
                tape.watch([x for x in leaves if isinstance(x, tf.Tensor) and is_differentiable(x)])
                target = self._fn(*replace_leaves(self._args, leaves))
        except Enough as update:
            (target,) = update.args
        finally:
            self._guard.reset()
        for tensor in tf.nest.flatten(target):
            tape.log.meet(tensor, _last_line(self._fn) or self._place)
        return tape, target

    def _variables_used(self) -> Iterator[Any]:
        """Frozen ones only if they lead to the target, and are not a layer's moving averages."""
        tape, target = self.first
        yield from tape.watched_variables()
        behind = tape.log.ancestors(keys_of(target))
        for step in tape.log.steps:
            layer = step.place.keras_layer
            is_built_in = layer is not None and is_library(type(layer).__module__)
            is_state = (is_built_in and layer.trainable) or step.place.metric
            for node in step.inputs:
                variable = tape.log.variables.get(node.key)
                if variable is not None and (
                    variable.trainable or (node.key in behind and not is_state)
                ):
                    yield variable


def _end_at_the_update(request: Request) -> None:
    """A whole training step returns no tensor, or raises: its own tape knows the target."""
    if all(isinstance(x, tf.Variable) for x in request.sources):
        caller = next(x for x in stack(request.frame) if not module_of(x).startswith(_PLUMBING))
        if any(g is None for g in request.answer()) or module_of(caller).startswith("keras."):
            raise Enough(request.targets)


def _last_line(fn: Callable[..., Any]) -> Place | None:
    code = getattr(fn, "__code__", None)
    if code is None:
        return None
    return Place(code.co_filename, max(line or 0 for _, _, line in code.co_lines()), code)
