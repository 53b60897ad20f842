"""When a compiled step disagrees: the op that disagrees by itself, if there is one."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from tapecheck.live.clock import TimeBudget
from tapecheck.live.composite import Composite
from tapecheck.live.step import Operation, RecordedStep, Slot, ancestry, compiling
from tapecheck.numeric.floats import agree
from tapecheck.numeric.tolerances import FUSION, band, coarsest, is_half
from tapecheck.steps.op_site import any_cotangents

# Each is compiled, so the search ends after so many.
_MOST_OPS = 150


def miscompiled(
    step: RecordedStep, sources: Mapping[Slot, int], apart: int, mode: str, budget: TimeBudget
) -> Operation | None:
    """First the custom gradients, then the ops that only the weights in `apart` lie behind."""
    feeds = ancestry(step.operations, sources, by_gradient=True)
    rng, suspects = np.random.default_rng(0), dict[object, Operation]()
    for op in (op for op in reversed(step.operations) if op.role == "plain"):
        if any(feeds.get(y, 0) & apart for y in op.outputs):
            suspects.setdefault((op.name, op.origin), op)

    def rank(op: Operation) -> tuple[bool, bool]:
        return not isinstance(op, Composite), any(feeds.get(y, 0) & ~apart for y in op.outputs)

    for op in sorted(suspects.values(), key=rank)[:_MOST_OPS]:
        wanted = [x for x in op.inputs if x in feeds and x.dtype is not None]
        seeds = any_cotangents(op, rng)
        if budget.is_over:
            return None
        with suppress(Exception):
            alone = op.pull(seeds, wanted)
            with compiling(mode):
                compiled = op.pull(seeds, wanted)
            close = coarsest(op.eps) if is_half(op.eps) else FUSION * band(op.eps)
            if not all(agree([compiled[x]], [g], close) for x, g in alone.items()):
                return op
    return None
