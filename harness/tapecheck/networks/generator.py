"""Networks, drawn by Hypothesis. Each row's shape rule keeps them valid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from hypothesis import strategies as st

from tapecheck.core.budget import Scope
from tapecheck.networks.data import Block, Network, NetworkOp, Transformed
from tapecheck.networks.patterns import FLAT, PATTERNS
from tapecheck.networks.words import NetworkWords
from tapecheck.ops.row import HALF, Op, Shape
from tapecheck.ops.shape_rule import CallChoices
from tapecheck.ops.table import OPS
from tapecheck.ops.usual import is_usual

# Rows of features, sequences and images, as in the zoo. The last of each has sums that are long
# enough for half precision to stall, and for kernels to work in blocks.
_SHAPES: Sequence[Shape] = (
    *((2, 3), (8, 16), (32, 64), (1, 128), (1024, 8)),
    *((2, 4, 3), (4, 16, 32), (1, 7, 8), (8, 128, 16)),
    *((1, 4, 5, 2), (4, 8, 8, 8), (2, 15, 15, 3), (4, 32, 32, 4)),
)
_SIZES = (1, 2, 3, 5, 8, 12, 16, 24, 36)
_MOST_ENTRIES = 2**17
_DEEPEST = 3
_OPS_IN_A_SWARM = 6


@cache
def rows_for(words: NetworkWords, scope: Scope) -> list[Op]:
    """Those with a shape rule whose gradient is meant to be their derivative."""
    return [
        op
        for op in OPS.values()
        if op.rule and op.home in words.probes.homes and words.probes.spelling(op)
        if "float32" in op.dtypes and op.name in (scope.ops or OPS) and _short(op) not in FLAT
        if not (op.random or any(x.stopped or x.structure for x in op.operands))
    ]


def _short(op: Op) -> str:
    return op.name.rpartition(".")[2]


def dtypes_for(scope: Scope) -> list[str]:
    usual = ["float32", "float32", "float32", "float32", "float16", "bfloat16"]
    return [dtype for dtype in usual if dtype in (scope.dtypes or usual)]


@cache
def _shapes_for(scope: Scope) -> Sequence[Shape]:
    own = {shape for _, shape in scope.shapes if shape and 1 < math.prod(shape) <= _MOST_ENTRIES}
    return sorted(own, key=lambda shape: (math.prod(shape), shape)) or _SHAPES


@st.composite
def networks(draw: st.DrawFn, words: NetworkWords, scope: Scope) -> Network:
    """Each keeps to a few ops and transformations, so that those meet one another often."""
    choose = CallChoices(draw)
    dtype, way = (
        choose.of(dtypes_for(scope)),
        choose.of(["gradient"] * 7 + ["forward"] * ("forward" in words.derivatives)),
    )
    rows = [op for op in rows_for(words, scope) if dtype in op.dtypes]
    usual = [op for op in rows if is_usual(op.name)]
    shaping = [op for op in rows if not op.elementwise]
    # A mask, a draw or state is what a transformation that runs an op again can get wrong.
    stateful = [op for op in usual if "training" in op.calls[0].args]
    pools = [x for x in (usual, usual, shaping, rows, [*PATTERNS.values()], stateful) if x]
    offered = [x for x, how in words.transformations.items() if dtype in HALF or not how.needs_half]
    grower = _Grower(
        choose,
        words,
        ops=[choose.of(choose.of(pools)) for _ in range(_OPS_IN_A_SWARM)],
        transformations=[choose.of(offered) for _ in range(choose.number(1, 3))],
        shapes=[choose.of(_shapes_for(scope))],
    )
    body = grower.body(choose.of(_SIZES), depth=0)
    if not any(isinstance(block, Transformed) for block in body):
        body = (Transformed(grower.transformations[0], body),)
    return Network(body, dtype, way, choose.of((2.0, 2.0, 0.25, 6.0)), choose.number(0, 99))  # type: ignore[arg-type]


@dataclass
class _Grower:
    choose: CallChoices
    words: NetworkWords
    ops: Sequence[Op]
    transformations: Sequence[str]
    shapes: list[Shape]
    """Of the values so far."""
    _loops: int = 0
    """How many regions that repeat their body are open."""

    def body(self, size: int, depth: int) -> tuple[Block, ...]:
        blocks: list[Block] = []
        while size > 0:
            if depth < _DEEPEST and self.choose.number(0, 2 + 3 * depth + size // 4) == 1:
                inside = self.choose.number(1, size)
                blocks += self._region(inside, depth)
                size -= inside
            else:
                blocks.append(self._node())
                size -= 1
        return tuple(blocks)

    def _region(self, size: int, depth: int) -> Sequence[Block]:
        """A body that runs several times is kept short, or unrolling it would take all the time."""
        name = self.choose.of(self.transformations)
        repeats = self.words.transformations[name].kind != "call"
        if repeats and (size > 8 or self._loops > (size <= 2)):
            return self.body(size, depth + 1)
        self._loops += repeats
        body = self.body(size, depth + 1)
        self._loops -= repeats
        return [Transformed(name, body)]

    def _node(self) -> NetworkOp:
        """If the value has shrunk to nothing, or the op cannot take it, it is refitted."""
        choose, op = self.choose, self.choose.of(self.ops)
        shape = self.shapes[-1]
        if not op.takes(shape) or (math.prod(shape) < 4 and choose.flag()):
            fitting = [x for x in (*self.shapes, *_SHAPES) if op.takes(x)]
            shape = choose.of(fitting) if fitting else shape
        call = choose.draw(op.calls_on(shape)) if op.takes(shape) else None
        sizes = [math.prod(x) for x in (*call.shapes, *call.results)] if call else [0]
        if not (
            call and min(sizes) and max(sizes) <= _MOST_ENTRIES and self.words.spelled(op, call, "")
        ):
            op = PATTERNS["weigh"]
            call = choose.draw(op.calls_on(shape))
        output = choose.number(0, len(call.results) - 1) if len(call.results) > 1 else None
        self.shapes.append(call.results[output or 0])
        shares = choose.number(0, 3) if len(call.shapes) > 1 else 0
        return NetworkOp(op.name, call.key, self.shapes[-1], output, shares)
