"""A network as data. Any part of one can be taken out, and what is left is a network."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias

import msgspec

from tapecheck.networks.patterns import PATTERNS, STAND_INS
from tapecheck.ops.row import Call, Op, Shape
from tapecheck.ops.table import OPS

MOST_ENTRIES = 2**19
"""Of any one value."""


class NetworkOp(msgspec.Struct, frozen=True, tag="op", omit_defaults=True):
    """One op. Its first operand is the value so far, refitted if that has another shape."""

    op: str
    call: str
    """The `key` of one of the op's calls."""
    result: Shape
    output: int | None = None
    """Which one goes on, if it has several."""
    shares: int = 0
    """Its second operand is the value so many back among those of that shape, if there is one.
    Every other operand is a weight of its own."""

    def __post_init__(self) -> None:
        if self.op not in OPS and self.op not in PATTERNS:
            raise ValueError(f"no op is named {self.op!r}")
        if min(self.shares, self.output or 0, *self.result) < 0:
            raise ValueError("no number of a network's op is negative")
        if not all(0 < math.prod(x) <= MOST_ENTRIES for x in (*self.form.shapes, self.result)):
            raise ValueError(f"a value of a network has from 1 to {MOST_ENTRIES} entries")

    @property
    def row(self) -> Op:
        return PATTERNS.get(self.op) or OPS[self.op]

    @property
    def form(self) -> Call:
        return self.row.call_named(self.call)


class Transformed(msgspec.Struct, frozen=True, tag="transformed"):
    """Some ops as one function, under a transformation."""

    transformation: str
    body: "tuple[Block, ...]"


Block: TypeAlias = NetworkOp | Transformed


class Network(msgspec.Struct, frozen=True, tag="network", omit_defaults=True):
    body: tuple[Block, ...]
    dtype: Literal["float32", "float16", "bfloat16"] = "float32"
    """What its ops compute in. Its weights and its loss stay in float32."""
    way: Literal["gradient", "forward"] = "gradient"
    spread: float = 2.0
    """The largest size of an entry of its input."""
    seed: int = 0

    def __post_init__(self) -> None:
        if not (0 < self.spread < 1e4 and 0 <= self.seed < 2**32):
            raise ValueError("a network's spread is below 10,000, and its seed fits in 32 bits")

    @property
    def nodes(self) -> list[NetworkOp]:
        return [block for block in blocks_in(self.body) if isinstance(block, NetworkOp)]

    @property
    def ops(self) -> set[str]:
        """Those of the table."""
        return {node.op for node in self.nodes if node.op in OPS}

    @property
    def transformations(self) -> set[str]:
        """With half precision and forward mode, which must not change a gradient either."""
        found = {x.transformation for x in blocks_in(self.body) if isinstance(x, Transformed)}
        return found | {self.dtype, self.way} - {"float32", "gradient"}

    @property
    def parts(self) -> tuple[str, ...]:
        """What a cause names."""
        ops = {node.op for node in self.nodes} - STAND_INS.keys()
        return (*sorted(self.transformations), *sorted(ops))


def blocks_in(body: Sequence[Block]) -> Iterator[Block]:
    for block in body:
        yield block
        if isinstance(block, Transformed):
            yield from blocks_in(block.body)
