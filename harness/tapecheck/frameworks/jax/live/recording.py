"""A JAX function or step, traced and then run op by op, with each gradient that it takes."""

from collections.abc import Mapping, Sequence

import numpy as np

from tapecheck.core.errors import UsageError
from tapecheck.frameworks.jax.live.equations import slot_of
from tapecheck.frameworks.jax.live.function import JaxFunction
from tapecheck.frameworks.jax.live.interpreter import Asked, Interpreter
from tapecheck.frameworks.jax.live.notes import SOURCE, Note
from tapecheck.live.nests import told_apart
from tapecheck.live.places import NOWHERE
from tapecheck.live.seam import RecordOrder, Unrecorded, quoted
from tapecheck.live.step import Operation, RecordedStep, Slot, Taken, downstream, upstream
from tapecheck.numeric.floats import draw_like

# A source that was cast or sent to the devices is still its weight.
_COPIES = (
    SOURCE,
    "convert_element_type",
    "shard_map",
    "squeeze",
    "pvary",
    "copy",
    "device_put",
    "reshard",
    "sharding_constraint",
)


def record(function: JaxFunction, order: RecordOrder) -> RecordedStep:
    try:
        return _record(function, order)
    except UsageError:
        raise
    except Exception as error:  # As when Python branches on its values.
        raise Unrecorded(f"The function cannot be traced: {quoted(error)}") from error


def _record(function: JaxFunction, order: RecordOrder) -> RecordedStep:
    program = function.program()
    sources = [slot_of(value) for value in function.arrays(order.values)]
    interpreter = Interpreter(budget=order.budget, updates=program.updates)
    targets = interpreter.call(program.needed, sources, NOWHERE)
    step = RecordedStep(
        operations=interpreter.operations,
        sources=list(sources),
        taken=[],
        is_whole=bool(program.updates),
        modes={"jit"},
    )
    makers = {slot: op for op in step.operations for slot in op.outputs}
    weights: dict[Note, list[int]] = {}
    taken = []
    for asked in interpreter.asked:
        taken.append(each := _taken(asked))
        if (note := asked.note) in program.updates:
            marks = each.sources
            each.sources = [makers[x].inputs[0] if x in makers else x for x in marks]
            pairs = zip(each.sources, note.names, strict=True)
            weights[note] = weights.get(note) or [
                _weight(x, name, step, makers) for x, name in pairs
            ]
            each.weights, each.unseen = weights[note], _unseen(step.operations, each, marks, makers)
            each.key = note, asked.devices
    if len(weights) == len(taken) == 1 and not (step.names or taken[0].unseen):
        taken[0].whole = function.until_its_gradient()
    if not program.updates:
        whole = Taken(
            sources=sources,
            targets=targets,
            cotangents=order.cotangents,
            weights=range(len(sources)),
            whole=function,
        )
        taken.append(whole)
    step.taken = taken
    return step


def _taken(asked: Asked) -> Taken:
    """Forward mode uses the same rules, and is judged along cotangents of our choice."""
    count, rng = len(asked.note.names), np.random.default_rng(0)
    targets, given = (
        asked.slots[count:][: asked.note.targets],
        asked.slots[count + asked.note.targets :],
    )
    pairs = zip(given, targets, strict=False)
    cotangents = [np.broadcast_to(g.array.conj(), y.array.shape) for g, y in pairs]
    return Taken(
        sources=asked.slots[:count],
        targets=targets,
        cotangents=cotangents or [draw_like(y.array, rng) for y in targets],
        weights=[None] * count,
        origin=asked.origin,
    )


def _weight(source: Slot, name: str, step: RecordedStep, makers: Mapping[Slot, Operation]) -> int:
    slot = source
    while slot in makers and makers[slot].name in _COPIES:
        slot = makers[slot].inputs[0]
    if slot not in step.sources:
        step.sources.append(slot)
        step.names = told_apart([*step.names, name.lstrip(".")])
    return step.sources.index(slot)


def _unseen(
    operations: Sequence[Operation],
    taken: Taken,
    marks: Sequence[Slot],
    makers: Mapping[Slot, Operation],
) -> set[Operation]:
    """Where the weights enter what is differentiated other than as its argument."""
    inside, behind = downstream(operations, marks), upstream(operations, taken.targets)
    outside = downstream(operations, taken.sources) - inside
    users = (op for op in operations if op.name != SOURCE and op.role != "stop")
    joins = (op for op in users if any(y in inside and y in behind for y in op.outputs))
    return {
        op if x in taken.sources else makers[x] for op in joins for x in op.inputs if x in outside
    }
