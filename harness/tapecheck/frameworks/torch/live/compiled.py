"""Other ways to run the same step: as it is written, compiled whole, or under `autocast`."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tapecheck.core.arrays import Array
from tapecheck.frameworks.torch.live.function import TorchFunction, gradients
from tapecheck.frameworks.torch.live.listening import Listener, summing
from tapecheck.frameworks.torch.live.tensors import array_of, tensors_in
from tapecheck.live.seam import AS_WRITTEN, Unrecorded
from tapecheck.live.step import RecordedStep
from tapecheck.numeric.floats import Results, Values

_HALVES = {"mixed_float16": torch.float16, "mixed_bfloat16": torch.bfloat16}


def fast_path(
    function: TorchFunction, step: RecordedStep, mode: str
) -> Callable[[Values], Results]:
    if mode not in (AS_WRITTEN, "compile", *_HALVES):
        raise Unrecorded("A step names its own devices and dtypes. Audit it as it runs there.")
    draws = any(getattr(part, "draws", None) for op in step.operations for part in op.parts)
    other = function.standing_in(torch.compile(function.fn)) if mode == "compile" else function
    cotangents = step.taken[-1].cotangents

    def run(values: Values) -> Results:
        sums: dict[int, Any] = {}
        try:
            inputs = function.prepare(values)
            half = torch.autocast(inputs[0].device.type, _HALVES.get(mode), mode in _HALVES)
            with function.protection.as_written(draws=draws), half:
                if step.is_whole:
                    with summing(inputs, sums):
                        other.call(inputs)
                    found = [sums.get(id(x)) for x in inputs]
                else:
                    found = gradients(other.outputs(inputs), cotangents, inputs, again=False)
            return [None if g is None else array_of(g) for g in found]
        finally:
            function.guard.reset()

    return run


def handed(function: TorchFunction) -> tuple[list[Results], list[Array]]:
    """What an optimiser finds in `.grad`. With none, what the step leaves there."""
    seen: dict[int, Any] = {}

    def look(weights: Sequence[Any]) -> None:
        for weight in (x for x in weights if x.grad is not None):
            seen.setdefault(id(weight), array_of(weight.grad).copy())

    def on_step(optimizer: Any, *_: Any) -> None:
        look([x for group in optimizer.param_groups for x in group["params"]])

    try:
        inputs = function.prepare(function.values)
        with register_optimizer_step_pre_hook(on_step), Listener(function.protection).listening():
            returned = [array_of(y).copy() for y in tensors_in(function.call(inputs))]
        if not seen:
            look(inputs)
        return [[seen.get(id(x)) for x in inputs]] if seen else [], returned
    finally:
        function.guard.reset()
