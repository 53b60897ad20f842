"""A step run again on XLA, for the gradients that it takes or hands on."""

import math
import sys
import uuid
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

import jax
import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.frameworks.jax.live.function import JaxFunction, is_differentiable
from tapecheck.frameworks.jax.live.notes import Note, given
from tapecheck.live.places import module_of, stack
from tapecheck.live.seam import AS_WRITTEN
from tapecheck.live.step import RecordedStep, Taken
from tapecheck.numeric.floats import Results, Values, widen


def compiled(
    function: JaxFunction, step: RecordedStep, mode: str, device: Any
) -> Callable[[Values], Results]:
    return (_of_a_step if step.is_whole else _of_a_result)(function, step, mode, device)


def _of_a_result(
    function: JaxFunction, step: RecordedStep, mode: str, device: Any
) -> Callable[[Values], Results]:
    run = jax.jit(partial(function.derivative, [step.taken[-1].cotangents]))

    def of_the_result(values: Values) -> Results:
        try:
            return list(jax.device_get(run(*function.arrays(values, device))))
        except jax.errors.JAXTypeError:  # A rule in NumPy is sound until someone compiles it.
            if mode != AS_WRITTEN:
                raise
            return function.run(values, [step.taken[-1].cotangents])

    return of_the_result


def _of_a_step(
    function: JaxFunction, step: RecordedStep, mode: str, device: Any
) -> Callable[[Values], Results]:
    recorded, hearings = function.program(), dict[str, Any]()
    by_key: dict[Any, Taken] = {taken.key: taken for taken in step.taken if taken.key}

    def gradients(values: Values) -> Results:
        if not hearings:  # Another precision needs another trace.
            trace = function.traced(uuid.uuid4().hex, values) if "float" in mode else recorded
            hearings[mode] = (
                trace.hearing(),
                dict(zip(recorded.updates, trace.updates, strict=True)),
            )
        hear, twins = hearings[mode]
        heard = hear(function.arrays(values, device))
        sums: dict[int | None, Any] = {}
        for (note, devices), taken in by_key.items():
            for k, (i, source) in enumerate(zip(taken.weights, taken.sources, strict=True)):
                # Each device tells of a gradient, even of one that they have already added up.
                copies = (
                    devices * math.prod(note.shapes[k]) // max(source.array.size, 1)
                    if devices > 1
                    else 1
                )
                sums[i] = sums.get(i, 0) + np.sum(
                    [widen(g[k]).conj() for g in heard[twins[note]]], 0
                ) / max(copies, 1)
        return [sums.get(i) for i in range(len(step.sources))]

    return gradients


def handed(function: JaxFunction, step: RecordedStep) -> tuple[list[Results], list[Array]]:
    """An optimiser of optax is a closure, so only a profiler can see it called."""

    def watch(frame: FrameType, event: str, _: Any) -> None:
        if (
            event == "call"
            and _is_an_update(frame)
            and not any(map(_is_an_update, stack(frame.f_back)))
        ):
            given(frame.f_locals[frame.f_code.co_varnames[0]], Note([], []))

    before = sys.getprofile()
    try:
        sys.setprofile(watch)
        program = function.traced("handed")
    finally:
        sys.setprofile(before)
    arrays = function.arrays(function.values)
    weights = dict.fromkeys(i for taken in step.taken for i in taken.weights if i is not None)
    rounds: dict[int, list[Array]] = {}
    for note, heard in program.hearing()(arrays).items():
        for k, gradients in enumerate(heard if not note.names else ()):
            rounds.setdefault(k, []).extend(g.conj() for g in gradients)
    found = [dict(zip(weights, each, strict=True)) for each in rounds.values()]
    returned = [] if found else jax.tree.leaves(function.call(arrays))
    return [[each.get(i) for i in range(len(arrays))] for each in found], [
        np.asarray(y) for y in returned if is_differentiable(y)
    ]


def _is_an_update(frame: FrameType) -> bool:
    code = frame.f_code
    return (
        code.co_varnames[:1] == ("updates",)
        and code.co_name in ("update", "update_fn")
        and module_of(frame).startswith("optax.")
    )
