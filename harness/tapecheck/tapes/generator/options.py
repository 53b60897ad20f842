"""What may be drawn for one subject: all that it has, within what the user asked for."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from math import prod

from tapecheck.core.arrays import real_dtype
from tapecheck.script import Mode
from tapecheck.tapes.program.forms import DTYPES, FORMS, Form, Shape
from tapecheck.tapes.program.spelling import LEAF_NEEDS

# Each leaf of a program has one family's first shape, or else one that combines with it.
_FAMILIES: tuple[tuple[Shape, ...], ...] = (
    ((),),
    ((), (2,), (1,)),
    ((3,), (), (1,), (2, 3)),
    ((2,), (), (2, 1), (2, 2)),
    ((2, 2), (), (2,), (2, 1)),
    ((2, 3), (), (3,), (1, 3), (2, 1), (3, 2)),
    ((3, 3), (3,), (3, 1)),
    ((2, 2, 3), (3,), (2, 1, 3), (3, 2), ()),
    ((1,), (), (1, 1)),
    ((5,), (), (1, 5)),
    ((1, 3), (3,), (1, 1)),
)
EMPTY_FAMILY: tuple[Shape, ...] = ((0, 3), (3,), ())

# JAX compiles each primitive anew for each shape and dtype, and a process cannot keep them all.
_FEW_FAMILIES: tuple[tuple[Shape, ...], ...] = (((),), ((2,), ()), ((2, 2), (), (2,)))
_FEW_SHAPES = frozenset({(), (2,), (2, 2), (4,)})
_MOST_ENTRIES = 24

_SHARES = {
    "float32": 24,
    "float64": 20,
    "float16": 3,
    "bfloat16": 1,
    "complex64": 2,
    "complex128": 2,
}


@dataclass(frozen=True)
class GeneratorOptions:
    lacks: Callable[[Iterable[str]], list[str]] = lambda _: []
    """Which of some needs, in TensorFlow's names, the subject does not meet."""
    has_tape: bool = True
    compiles_each_op: bool = False
    mode: Mode = "eager"
    only_ops: Collection[str] = ()
    only_dtypes: Collection[str] = ()
    traces_derivatives: bool = False
    stretch: int = 0
    """Which stretch of a run this is. In each, JAX keeps to one precision and family of shapes."""
    is_shared: bool = False
    """Whether the programs are for every subject, and so must be cheap on each."""

    def has(self, *needs: str) -> bool:
        return not self.lacks(needs)

    @property
    def is_eager_tape(self) -> bool:
        """Whether the subject has results other than numbers, such as exceptions."""
        return self.has_tape and self.mode == "eager"

    @property
    def is_traced(self) -> bool:
        return self.has_tape and self.mode != "eager"

    @property
    def allows_accidents(self) -> bool:
        return self.is_eager_tape and not self.is_shared

    @property
    def is_frugal(self) -> bool:
        return self.compiles_each_op or self.is_shared

    @property
    def compiles(self) -> bool:
        """Whether each op of a program costs milliseconds, so that short ones find more."""
        return self.is_frugal or self.is_traced

    @property
    def share_of_traces(self) -> float:
        """A factor on how often Jacobians and accumulators are drawn.

        TensorFlow traces them even in eager mode, at the cost of twenty other programs each.
        Drawn half as often, they still take over half of its time.
        """
        return 0.5 if self.traces_derivatives and self.is_eager_tape else 1.0

    @property
    def share_of_jacobians(self) -> float:
        """Of programs that go in for them."""
        return 0.3 if self.is_traced else 0.12 * self.share_of_traces

    @property
    def families(self) -> tuple[tuple[Shape, ...], ...]:
        if self.compiles_each_op:
            return (_FEW_FAMILIES[-1 - self.stretch % len(_FEW_FAMILIES)],)
        return _FEW_FAMILIES if self.is_shared else _FAMILIES

    def allows_shape(self, shape: Shape) -> bool:
        if self.is_frugal:
            return shape in _FEW_SHAPES
        return prod(shape) <= _MOST_ENTRIES and len(shape) <= 4

    def allows_dtype(self, dtype: str) -> bool:
        is_wanted = not self.only_dtypes or dtype in self.only_dtypes or DTYPES[dtype] in "ib"
        return is_wanted and self.has(f"dtype:{dtype}")

    @cached_property
    def dtypes(self) -> dict[str, float]:
        """The real and complex dtypes of programs, and how often each is drawn."""
        names = [name for name in _SHARES if self.allows_dtype(name)]
        if not self.only_dtypes and self.compiles:
            names = [name for name in names if name not in ("float16", "bfloat16")]
        if not self.only_dtypes and self.is_shared:
            names = [name for name in names if DTYPES[name] != "c"]
        return {name: _SHARES[name] for name in names}

    @cached_property
    def main_dtypes(self) -> dict[str, float]:
        """Those of the `dtypes` that a program of this stretch is mostly in."""
        if not self.compiles_each_op:
            return self.dtypes
        widths = list(dict.fromkeys(map(real_dtype, self.dtypes)))
        width = widths[self.stretch % len(widths)]
        return {x: share for x, share in self.dtypes.items() if real_dtype(x) == width}

    @cached_property
    def forms(self) -> dict[str, list[Form]]:
        """By op."""
        self.lacks({need for form in FORMS.values() for need in form.needs})  # One round trip.
        by_op: dict[str, list[Form]] = {}
        for form in FORMS.values():
            is_wanted = not self.only_ops or form.op in self.only_ops
            if is_wanted and self.has(*form.needs) and not (form.eager_only and self.is_traced):
                by_op.setdefault(form.op, []).append(form)
        return by_op

    @cached_property
    def leaf_kinds(self) -> dict[str, float]:
        """How often each kind of leaf is drawn. A variable is simplest: it needs no watch."""
        shares = {"variable": 5.0, "constant": 5.0, "frozen": 1.0}
        return {kind: share for kind, share in shares.items() if self.has(LEAF_NEEDS[kind])}

    @property
    def is_empty(self) -> bool:
        has_tape = self.has("constant", "GradientTape", "GradientTape.gradient")
        can_track = self.has("GradientTape.watch") or self.has("Variable")
        can_trace = not self.is_traced or self.has("function")
        return not (has_tape and can_track and can_trace and self.dtypes and self.forms)
