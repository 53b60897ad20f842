"""A probe: one op, at one input, differentiated in one way."""

import math

import msgspec

from tapecheck.core.arrays import Array, Frozen, real_dtype, widened
from tapecheck.ops.row import COMPLEX, HALF, Call, Op, Operand
from tapecheck.ops.table import OPS
from tapecheck.probes.methods import METHODS, MethodName

_LARGEST_EXPONENT = 64


def operand_dtype(operand: Operand, dtype: str) -> str:
    if operand.is_weight and dtype in HALF:
        return "float32"
    return real_dtype(dtype) if operand.real else dtype


class Probe(msgspec.Struct, frozen=True, tag="probe", omit_defaults=True):
    op: str
    call: str
    """The `key` of one of the op's calls, stored or drawn."""
    dtype: str
    way: MethodName
    sources: tuple[str, ...]
    """The operands that are differentiated, in the op's order."""
    operands: tuple[Frozen, ...]
    """Empty for a large call, whose operands come from the seed."""
    seed: int = 0
    """Decides the cotangents and directions. With 0 they are all ones."""
    exponent: int = 0
    """The cotangents are multiplied by this power of 2."""

    def __post_init__(self) -> None:
        """Printers rely on this: a probe holds data, and no code that the op table does not."""
        if self.op not in OPS:
            raise ValueError(f"no op is named {self.op!r}")
        if self.dtype not in self.row.dtypes:
            raise ValueError(f"{self.op} is not probed in {self.dtype!r}")
        if self.way not in METHODS:
            raise ValueError(f"no way of differentiating is named {self.way!r}")
        if abs(self.exponent) > _LARGEST_EXPONENT:
            raise ValueError(f"an exponent is at most {_LARGEST_EXPONENT} in size")
        names = tuple(name for name in self.row.names if name in self.sources)
        if not names or names != self.sources:
            raise ValueError(f"{self.sources!r} are not operands of {self.op}, in order")
        wanted = [
            (operand_dtype(operand, self.dtype), shape)
            for operand, shape in zip(self.row.operands, self.form.shapes, strict=True)
        ]
        if self.is_large:
            wanted = []
            if self.way != "gradient" or self.dtype not in self.row.large_dtypes:
                dtypes = " or ".join(self.row.large_dtypes)
                raise ValueError(f"a large probe of {self.op} is a gradient in {dtypes}")
        if [(frozen.dtype, frozen.shape) for frozen in self.operands] != wanted:
            raise ValueError(f"the operands of {self.op}({self.call}) should be {wanted}")
        for frozen in self.operands:
            count = math.prod(frozen.shape) * (2 if frozen.dtype in COMPLEX else 1)
            if len(frozen.values) != count or not all(map(math.isfinite, frozen.values)):
                raise ValueError(f"an operand of {self.op} should hold {count} finite numbers")

    @property
    def row(self) -> Op:
        return OPS[self.op]

    @property
    def form(self) -> Call:
        return self.row.call_named(self.call)

    @property
    def is_large(self) -> bool:
        return self.row.is_large(self.form)

    @property
    def numbers(self) -> list[Array]:
        """The operands in float64 or complex128."""
        return [widened(frozen.thaw()) for frozen in self.operands]

    @property
    def positions(self) -> list[int]:
        """Of the sources among the operands."""
        return [self.row.names.index(name) for name in self.sources]

    def but(self, **changes: object) -> "Probe":
        return msgspec.structs.replace(self, **changes)
