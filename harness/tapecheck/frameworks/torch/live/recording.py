"""One run of a step, with each gradient as its own backward pass gave it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch

from tapecheck.frameworks.torch.live.calls import TorchCall
from tapecheck.frameworks.torch.live.function import TorchFunction
from tapecheck.frameworks.torch.live.listening import Backward, summing
from tapecheck.frameworks.torch.live.recorder import OpRecorder
from tapecheck.frameworks.torch.live.tensors import array_of, tensor_of
from tapecheck.live.composite import free_inputs
from tapecheck.live.places import NOWHERE, Origin
from tapecheck.live.seam import Enough, RecordOrder, Unrecorded
from tapecheck.live.step import Operation, RecordedStep, Slot, Taken, ancestry, downstream, upstream
from tapecheck.numeric.floats import Values, eps_of, nudged


def record(function: TorchFunction, order: RecordOrder) -> RecordedStep:
    if function.is_transformed:
        raise Unrecorded("It runs under `torch.func`, where no op can be judged alone.")
    try:
        recorder = _StepRecorder(function, order.values)
        recorder.run(order.cotangents)
        return RecordedStep(
            operations=recorder.operations,
            sources=recorder.sources,
            taken=recorder.taken,
            is_whole=bool(function.updates),
            modes={"compile"} if function.protection.has_compiled else (),
            hidden=_hidden_path(recorder, order.values),
        )
    finally:
        function.guard.reset()


class _StepRecorder(OpRecorder):
    def __init__(self, function: TorchFunction, values: Values) -> None:
        super().__init__(function, function.requests if function.updates else None)
        self.taken: list[Taken] = []
        self._inputs = function.prepare(values)
        self.sources = [Slot(x, x.dtype, carries=True) for x in values]
        for tensor, slot in zip(self._inputs, self.sources, strict=True):
            self.aliases.bind(tensor, slot)

    def run(self, cotangents: Values | None) -> None:
        """With cotangents, a function that is no step also has its result's gradient taken."""
        with suppress(Enough), self.listening():
            outputs = self.function.outputs(self._inputs)
            if cotangents is not None:
                with torch._C.DisableTorchFunction(), suppress(Exception):
                    self._of_the_result(outputs, cotangents)

    def differentiated(self, backward: Backward) -> Any:
        number = len(self.asked) - 1
        is_update = number in self.function.updates
        whole = self.function.until(number) if is_update else None
        result = self._take(backward, self.function.modules.origin(), whole)
        if backward.is_recorded and not is_update and backward.sources and result:
            self._as_an_op(backward, self.taken[-1], result)
        return result

    def _of_the_result(self, outputs: Sequence[Any], cotangents: Values) -> None:
        pairs = zip(outputs, cotangents, strict=True)
        seeds = [tensor_of(g, y.device).to(y.dtype) for y, g in pairs]
        live = [(y, g.clone()) for y, g in zip(outputs, seeds, strict=True) if y.requires_grad]

        def run() -> None:
            if live:
                torch.autograd.backward(*zip(*live, strict=True), retain_graph=True)

        self._take(Backward(outputs, seeds, None, False, run), NOWHERE, self.function)

    def _take(self, backward: Backward, origin: Origin, whole: TorchFunction | None) -> Any:
        """A gradient that trains has its targets as a `whole` function too."""
        indices = {id(x): i for i, x in enumerate(self._inputs)}
        tensors = [x for x in backward.sources or self._inputs if x.requires_grad]
        pairs = zip(backward.targets, backward.seeds, strict=True)
        taken = Taken(
            sources=[*map(self.slot, tensors)],
            targets=[*map(self.slot, backward.targets)],
            cotangents=[np.ones(y.shape) if g is None else array_of(g).copy() for y, g in pairs],
            weights=[indices.get(id(x)) if whole else None for x in tensors],
            origin=origin,
            unseen=self.unseen,
            whole=whole,
            watched_to=eps_of(*self.function.inner_dtypes),
        )
        self.taken.append(taken)
        self.arrived.clear()
        try:
            with summing(tensors, backward.gradients):
                result = backward.run()
        except Exception as error:
            taken.failure = error
            raise
        found = {x: g for x, g in self.arrived.items() if x in self.watched}
        found |= zip(taken.sources, (backward.gradients.get(id(x)) for x in tensors), strict=True)
        taken.observed = {x: partial(_numbers, g) for x, g in found.items()}
        return result

    def _as_an_op(self, backward: Backward, taken: Taken, result: Sequence[Any]) -> None:
        """A gradient that goes into the loss is one op: what it differentiates, run again."""
        inside = downstream(self.operations, taken.sources) & upstream(
            self.operations, taken.targets
        )
        ops = [op for op in self.operations if not inside.isdisjoint(op.outputs)]
        body = [self.calls.get(op, op) for op in ops if not {*op.outputs} & {*taken.sources}]
        seeds = [None if g is None else self.slot(g) for g in backward.seeds]
        inputs = [*dict.fromkeys([*free_inputs(body, taken.sources), *filter(None, seeds)])]
        kept = [k for k, g in enumerate(result) if g is not None]
        func = partial(_gradient_again, body, inputs, taken, seeds, kept)
        outputs = [self.aliases.new(result[k]) for k in kept]
        call = self._add(func, inputs, outputs, result[kept[0]].device)
        call.name, call.is_users = "autograd.grad", True
        # The outer pass reaches these from inside that op too.
        self.watched -= {y for op in body for y in op.outputs}


def _gradient_again(
    body: Sequence[Operation],
    inputs: Sequence[Slot],
    taken: Taken,
    seeds: Sequence[Slot | None],
    kept: Sequence[int],
    *tensors: Any,
) -> list[Any]:
    values = dict(zip(inputs, tensors, strict=True))
    is_wide = any(y.dtype is torch.float64 and x.dtype != np.float64 for x, y in values.items())
    sources = [values[taken.sources[k]].requires_grad_() for k in kept]
    for op in body:
        assert isinstance(op, TorchCall)
        outputs = op.applied({x: values[x] for x in op.inputs}, "float64" if is_wide else None)
        values |= zip(op.outputs, outputs, strict=True)
    targets, given = [values[y] for y in taken.targets], [g and values[g] for g in seeds]
    return [*torch.autograd.grad(targets, sources, given, create_graph=True)]


def _numbers(gradient: Any) -> Any:
    return None if gradient is None else array_of(gradient)


def _hidden_path(recorder: _StepRecorder, values: Values) -> tuple[Origin, list[Slot]] | None:
    """No op shows a trip through Python. So change the weights, and see which numbers change."""
    ops, sources = recorder.operations, recorder.sources
    behind = upstream(ops, [y for taken in recorder.taken for y in taken.targets])
    used = [k for k, op in enumerate(ops) if not behind.isdisjoint(op.outputs)]
    feeds = ancestry(ops, {x: 1 << i for i, x in enumerate(sources)}, by_gradient=True)
    escaped = [(feeds[x], at) for x, _, at in recorder.escapes if x in feeds]
    if not any(used and at <= used[-1] for _, at in escaped):
        return None
    again = _StepRecorder(recorder.function, [*map(nudged, values)])
    with suppress(Exception):
        again.run(None)
    made = [{y for op in run for y in op.outputs} for run in (ops, again.operations)]

    def numbers(op: Operation, run: int) -> str:
        known = {*made[run], *(again if run else recorder).sources}
        literals: Any = getattr(op, "arguments", ((), {}))
        plain = [x for x in (*literals[0], *literals[1].values()) if isinstance(x, float)]
        return repr([plain, [hash(x.array.tobytes()) for x in op.inputs if x not in known]])

    for k in used:
        if k >= len(again.operations) or again.operations[k].name != ops[k].name:
            break  # It took another branch.
        suspects = [bits for bits, at in escaped if at <= k]
        if suspects and numbers(ops[k], 0) != numbers(again.operations[k], 1):
            touched = (x for i, x in enumerate(sources) if any(b >> i & 1 for b in suspects))
            return ops[k].origin, [x for x in touched if x in behind]
    return None


def escapes_of(function: TorchFunction) -> dict[int, Origin]:
    """For each leaf, the first place at which a value that it led to left for Python."""
    recorder = _StepRecorder(function, function.values)
    with suppress(Exception):
        recorder.run(None)
    function.guard.reset()
    marks = {x: 1 << i for i, x in enumerate(recorder.sources)}
    reaches = ancestry(recorder.operations, marks, by_gradient=False)
    places = [(reaches.get(x, 0), origin) for x, origin, _ in reversed(recorder.escapes)]
    return {i: origin for bits, origin in places for i in range(len(marks)) if bits >> i & 1}
