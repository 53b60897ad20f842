"""One row an op: what it takes, what it computes, and how each framework spells it."""

import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from hypothesis import strategies as st

from tapecheck.ops.call import Argument as Argument
from tapecheck.ops.call import Call as Call
from tapecheck.ops.call import Code as Code
from tapecheck.ops.call import Shape as Shape
from tapecheck.ops.call import read_call
from tapecheck.ops.call import spell as spell
from tapecheck.ops.shape_rule import CallChoices, ShapeRule, entrywise

# Operands by position, then arguments by name.
Definition: TypeAlias = Callable[..., Any]
Spelling: TypeAlias = str | Callable[[Mapping[str, Argument]], str | None]
Structure = Literal["matrix", "hermitian", "positive_definite", "distribution"]

HALF = ("float16", "bfloat16")
REAL = ("float64", "float32", *HALF)
COMPLEX = ("complex128", "complex64")
ANY = REAL + COMPLEX
# For the ops that compute in float32, whatever they are given.
SINGLE = ("float32",)
MIXED = (*SINGLE, *HALF)
# Ends the name of a minor row whose function has another row.
OPTIONS = ".options"
# A drawn call with more entries than this is judged as a large one.
MOST_SMALL_ENTRIES = 64


@dataclass(frozen=True)
class Operand:
    """A float operand. Integer and boolean operands are arguments of a `Call`."""

    name: str
    low: float = -math.inf
    high: float = math.inf
    """Real entries are drawn from `low` to `high`, both included."""
    points: tuple[float, ...] = ()
    """Where this op is special, besides 0, 1, -1, 2, 0.5 and the two bounds."""
    structure: Structure | None = None
    """How the last axes are drawn. A `matrix` is also drawn singular, as the identity and with
    repeated eigenvalues. The other three are preconditions, which a step in one entry would break.
    So the program and the definition are both handed `(x + adjoint(x)) / 2`, or for a distribution
    `x / sum(x)` along the last axis: the row need not do that itself."""
    real: bool = False
    """Stays real when the probe's dtype is complex."""
    hard: bool = False
    """Training holds it at its upper bound while the others grow, as it does a label."""
    is_weight: bool = False
    """Stays in float32 when the probe is in half precision, as under a mixed policy."""
    stopped: bool = False
    """The op is defined to pass no derivative to it."""


X, Y = Operand("x"), Operand("y")
NONNEGATIVE = Operand("x", low=0)


def call(*shapes: Shape, **args: Argument) -> list[Call]:
    """One call, in a list so that calls can be joined with `+`."""
    return [Call(shapes, args)]


def grid(*shapes: Shape, **choices: Sequence[Argument] | float) -> list[Call]:
    """A call for each combination of the choices, plainest first. A number or string is fixed."""
    lists = ([each] if isinstance(each, str | int | float) else each for each in choices.values())
    return [Call(shapes, dict(zip(choices, one, strict=True))) for one in itertools.product(*lists)]


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    """The path from `tf`, or the whole path of another framework's own function."""
    operands: Sequence[Operand]
    exact: Definition | None
    """The forward function over object arrays of `arb`, or of `acb` for complex operands. It
    returns an array or a ball, or a tuple of them for several outputs, and NaN outside its domain.
    Entries may be plain numbers. An output is complex if it holds an `acb`. Without it, the op
    is judged from its own forward values: see `bare`."""
    calls: Sequence[Call]
    """The first is the smallest and plainest: failures shrink towards it, and the special points
    are tried on it. Later calls are visited in order, so list the most telling early. An operand
    should have about 10 entries at most: the referee evaluates `exact` a few times for each."""
    tf: Spelling | None = None
    """An expression over `tf`, `np`, the operands and the arguments, by their names. `**args`
    stands for all the arguments. The default is `tf.NAME(operands, **args)`. Several outputs are a
    tuple or list, of float tensors only. A function of the arguments may choose the expression."""
    jax: Spelling | None = None
    """The same over `jax` and `jnp`. None, also from a function, means that JAX lacks it."""
    own: Spelling | None = None
    """The same in the words of any other `home`. Keras's default is `NAME(operands, **args)`."""
    setup: Callable[[Call, str], str] | None = None
    """Given the call and the dtype: statements that a script runs once, as to make a layer."""
    home: str | None = None
    """The only framework that has it. To the others it does not apply, and is not counted."""
    dtypes: Sequence[str] = REAL
    large: Sequence[Call] = ()
    """Calls that reach the blocked and threaded kernels. Their operands are small integers. Unless
    the op is `curved`, it must be linear in each operand or select among entries, and `exact` must
    also work on float64 arrays."""
    rule: ShapeRule | None = None
    """Draws other calls. `exact` and the spellings must take all that it draws."""
    accumulates: bool = False
    """It or its gradient sums along axes, so its rule also draws large calls: of the sizes at which
    half precision stalls or overflows. `exact` must take them as it does those of `large`."""
    is_linear: bool = False
    """In each operand, so its derivative has no special points."""
    selects: bool = False
    """The op picks entries by their order, so its large operands are drawn without ties."""
    curved: bool = False
    """The op is smooth but not linear, so its large calls are differenced over balls."""
    disputed: Callable[..., bool] | None = None
    """Given NumPy operands and the arguments: whether the derivative there is a convention."""
    slowness: int = 1
    """How many times longer than usual `exact` takes. Batches of probes shrink to match."""
    moderate: bool = False
    """Its operands are drawn from 1e-4 to 100 in size, and not from 1e-20 to 1e20."""
    random: bool = False
    """Its seed draws other numbers in another dtype or framework, so those say nothing of it."""
    ruled_out: Collection[str] = ()
    """The ways of differentiating that its documentation says it does not have."""
    is_minor: bool = False
    """It is seldom used, or only wraps others. `check` has no probe of it but for a known defect,
    and a run of `fuzz` takes a sample of such rows."""
    elementwise: bool = False
    family: str = ""
    """Set by the table."""
    outputs: int = 1
    """How many outputs an op without a definition has."""

    @property
    def function(self) -> str:
        """What its causes are named for. Two rows of one function meet the same defects."""
        return self.name.removesuffix(OPTIONS)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(operand.name for operand in self.operands)

    @property
    def large_dtypes(self) -> list[str]:
        """Half precision has too few integers to avoid ties, and too few digits for most curves.

        Without a definition, it is the only precision that has a wider one to be held to.
        """
        has_half = self.accumulates or not (self.selects or self.curved)
        allowed = ("float32", "float64") * bool(self.exact) + HALF * has_half
        return [dtype for dtype in self.dtypes if dtype in allowed]

    def takes(self, shape: Shape) -> bool:
        """Whether `calls_on` has calls for this shape."""
        return self.rule is not None and self.rule.takes(shape)

    def calls_on(self, shape: Shape) -> st.SearchStrategy[Call]:
        """Valid calls whose first operand has this shape. They know their `results`' shapes."""
        return _calls_on(self.rule, shape) if self.rule and self.takes(shape) else st.nothing()

    @cached_property
    def _stored(self) -> dict[str, Call]:
        return {call.key: call for call in (*self.calls, *self.large)}

    def stores(self, call: Call) -> bool:
        return call.key in self._stored

    def is_large(self, call: Call) -> bool:
        return call in self.large if self.stores(call) else call.entries > MOST_SMALL_ENTRIES

    def call_named(self, key: str) -> Call:
        """A stored call, or else a drawn one. No expression gets in that the row does not hold."""
        if key in self._stored:
            return self._stored[key]
        codes = [x for call in self.calls for x in call.args.values() if isinstance(x, Code)]
        call = read_call(key, tuple(codes)) if self.rule else None
        if not call or len(call.shapes) != len(self.operands) or not self.takes(call.shapes[0]):
            raise ValueError(f"{self.name} has no call {key[:200]!r}")
        return call


@st.composite
def _calls_on(draw: st.DrawFn, rule: ShapeRule, shape: Shape) -> Call:
    return rule.draw(CallChoices(draw), shape)


def elementwise(
    name: str,
    operands: Sequence[Operand],
    exact: Definition,
    jax: Spelling | None = None,
    **rest: Any,
) -> Op:
    """The row of an op that broadcasts. `exact` takes one ball for each operand."""
    count = len(operands)
    calls = call(*[()] * count) + call(*[(3,)] * count)
    if count > 1:
        calls += call((2,), *[()] * (count - 1)) + call(*[()] * (count - 1), (2,))
        calls += call((2, 1), *[(1, 2)] * (count - 1))
    calls += call(*[(0,)] * count)
    rest.setdefault("rule", entrywise(rest.get("calls", calls), broadcasts="calls" not in rest))
    rest.setdefault("calls", calls)

    def over_arrays(*arrays: Any, **args: Argument) -> Any:
        return np.frompyfunc(lambda *balls: exact(*balls, **args), count, 1)(*arrays)

    return Op(name, operands, over_arrays, jax=jax, elementwise=True, **rest)


def operands_of(calls: Sequence[Call], usual: Sequence[Operand] = (X, Y)) -> list[Operand]:
    """As many of the usual operands as the calls have shapes."""
    return list(usual[: len(calls[0].shapes)])


def linear(name: str, exact: Definition, calls: Sequence[Call], **rest: Any) -> Op:
    """The row of an op that moves, adds or multiplies entries, as it can in every dtype."""
    rest.setdefault("operands", operands_of(calls))
    return Op(name, exact=exact, calls=calls, dtypes=ANY, is_linear=True, **rest)


def bare(
    name: str,
    operands: Sequence[Operand],
    calls: Sequence[Call],
    tf: Spelling | None = None,
    jax: Spelling | None = None,
    **rest: Any,
) -> Op:
    """A row with no definition. Its outputs must be real, and the same on every run."""
    rest.setdefault("dtypes", ("float64", "float32"))
    rest.setdefault("home", None if jax else "tf")
    # Each input costs dozens of forward runs, and they resolve nothing among far-flung numbers.
    rest.setdefault("slowness", 4)
    return Op(name, operands, None, calls, tf, jax, moderate=True, **rest)


def bare_xy(name: str, calls: Sequence[Call], *spellings: Spelling | None, **rest: Any) -> Op:
    """A bare row over `x` and, if the calls have a second shape, `y`."""
    return bare(name, operands_of(calls), calls, *spellings, **rest)


def jax_only(
    path: str,
    operands: Sequence[Operand],
    calls: Sequence[Call],
    jax: Spelling | None = None,
    **rest: Any,
) -> Op:
    """A bare row for `jax.PATH`, which by default is given the operands and `**args`."""
    usual = f"jax.{path}({', '.join(operand.name for operand in operands)}, **args)"
    return bare(f"jax.{path}", operands, calls, jax=jax or usual, home="jax", **rest)
