"""A framework's part in the networks: the words in which their scripts are written."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal, NamedTuple

from tapecheck.networks.patterns import PATTERNS, STAND_INS
from tapecheck.ops.row import Call, Op
from tapecheck.probes.printer import ProbePrinter, filled
from tapecheck.script import Mode


class Transformation(NamedTuple):
    """The source of a function of the transformation's name, which is called in one of three ways.

    - `call`: `name(f, *xs)` is `f(*xs)`.
    - `each`: `name(f, xs)` stacks `f(x)` for each `x` along the first axis of `xs`.
    - `loop`: `name(step, y, scales)` is `y` after `y = step(y, s)` for each entry `s` of `scales`.
    """

    kind: Literal["call", "each", "loop"]
    source: str
    simpler: str = ""
    """Another that does a part of what it does, to be tried in its place in shrinking."""
    needs_devices: bool = False
    """Whether it takes two logical CPUs."""
    needs_half: bool = False
    """Whether it computes in half precision, and so suits only a network that does."""


class NetworkWords:
    """Its subclass gives the words, and `networks.printer` the layout."""

    probes: ClassVar[ProbePrinter]
    """For the spellings of ops."""
    transformations: ClassVar[Mapping[str, Transformation]]
    functions: ClassVar[Mapping[str, str]]
    """What it calls `cast`, `sum`, `stack`, `reshape` and `take`."""
    constant: ClassVar[str] = "{}"
    """A NumPy array as an operand of `*`."""
    patterns: ClassVar[Mapping[str, str]]
    """A `mask` and a `dropout` of `x`, given its `shape`. Compiled or not, and in every dtype, they
    keep the same entries."""
    derivatives: ClassVar[Mapping[str, str]]
    """For `gradient`, `value`, and `forward` if it has that: the source of `derivative(loss, dtype,
    compiled, layers)`. That gives a function of the arrays for `loss`, which returns its value and
    a list. The list has the gradients, then those of the layers' weights; or one slope along the
    `ripple` of each; or nothing. `values()` gives such arrays."""
    compilers: ClassVar[Mapping[Mode, str]]
    """The decorator of each mode that has one."""
    shadows_in: ClassVar[Mode] = "eager"
    rounding: ClassVar[str]
    """An expression for `x` rounded to the dtype `{0}`, as its cotangent is too."""
    widest: ClassVar[str] = "float64"
    closes_over_weights: ClassVar[bool] = False
    """As over variables. Otherwise a transformed function takes them as arguments."""
    limits: ClassVar[Sequence[str]] = ()
    """The words of exceptions that state a documented limit of a transformation."""
    prelude: ClassVar[str] = ""
    training: ClassVar[str] = "loss"
    """An expression for the function `loss` as training calls it."""

    def spelled(self, op: Op, call: Call, layer: str) -> str | None:
        """Over the operands' names. `layer` is a name for what `making` makes."""
        if op.name in PATTERNS:
            return {**STAND_INS, **self.patterns}[op.name]
        if op.home not in self.probes.homes:
            return None
        return filled(self.probes.spelling(op), call)

    def making(self, op: Op, call: Call, layer: str) -> Sequence[str]:
        """Lines that make the op's layer, if it is one."""
        return ()

    def made_in(self, dtype: str, lines: Sequence[str]) -> Sequence[str]:
        """The lines that make all the layers, such that they compute in this dtype."""
        return lines
