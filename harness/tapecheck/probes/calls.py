"""Calls for probes, drawn by the rows' strategies: small ones, and long ones."""

import math
import random
from typing import TypeVar

import hypothesis
from hypothesis import strategies as st

from tapecheck.ops.row import MOST_SMALL_ENTRIES, Call, Op, Shape
from tapecheck.ops.shape_rule import CallChoices

T = TypeVar("T")

# Of the first operand. The referee evaluates the definition a few times for each.
_MOST_ENTRIES, _LONGEST_SMALL = 16, 7


@st.composite
def _small_shapes(draw: st.DrawFn, ranks: range) -> Shape:
    choose = CallChoices(draw)
    sizes = [1] * choose.of(ranks)
    for axis in choose.order(len(sizes)):
        sizes[axis] = choose.number(1, min(_LONGEST_SMALL, _MOST_ENTRIES // math.prod(sizes)))
    return tuple(sizes)


@st.composite
def _long_shapes(draw: st.DrawFn, ranks: range, entries: int) -> Shape:
    """One axis has so many entries, or two have them together, as an image's do."""
    choose = CallChoices(draw)
    sizes = [1] * choose.of([rank for rank in ranks if rank][:2])
    # Channels are never so many, and some kernels take memory by their square.
    first, *others = choose.order(len(sizes) - (len(sizes) > 2))
    sizes[first] = entries + choose.number(0, 3)
    if others and choose.flag():
        sizes[first] = sizes[others.pop(0)] = math.isqrt(entries) + choose.number(0, 3)
    for axis in others[:1]:
        sizes[axis] = choose.number(1, 2)
    return tuple(sizes)


def small_calls(op: Op) -> st.SearchStrategy[Call]:
    """For a row that has a shape rule."""
    assert op.rule is not None
    calls = _small_shapes(op.rule.ranks).filter(op.takes).flatmap(op.calls_on)
    return calls.filter(lambda call: call.entries <= MOST_SMALL_ENTRIES)


def long_calls(op: Op, entries: int) -> st.SearchStrategy[Call]:
    """Their first operand has at least so many entries, and all of them not many times more."""
    assert op.rule is not None
    shapes = _long_shapes(op.rule.ranks, entries).filter(op.takes)
    # Along an axis of one entry a curved op may be constant, and its gradient all rounding.
    calls = shapes.filter(lambda shape: min(shape) > 1 or not op.curved).flatmap(op.calls_on)
    return calls.filter(lambda x: x.entries + sum(map(math.prod, x.results)) <= 8 * entries)


def loss_exponent(call: Call) -> int:
    """Scales a long call's cotangents to add up to about 1,000, as those of a scaled loss do.

    So a sum of them cannot overflow float16, nor a share of them underflow it.
    """
    return 10 - round(math.log2(sum(map(math.prod, call.results))))


def smaller_than(op: Op, call: Call) -> list[Call]:
    """Drawn calls of the same kind, the smallest first. They are the same on every run."""
    rng = random.Random(0)
    kinds = (
        [long_calls(op, 2**k) for k in (9, 12, 14, 16)]
        if op.is_large(call)
        else [small_calls(op)] * 4
    )
    drawn = {example(calls, rng) for calls in kinds for _ in range(5)}
    return sorted((x for x in drawn if x.entries < call.entries), key=lambda x: (x.entries, x.key))


def example(strategy: st.SearchStrategy[T], rng: random.Random) -> T:
    """The same `rng` gives the same one."""
    drawn: list[T] = []

    @hypothesis.seed(rng.getrandbits(64))
    @hypothesis.settings(
        max_examples=2,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def collect(one: T) -> None:
        drawn.append(one)

    collect()
    # Whatever the seed, Hypothesis begins with the simplest.
    return drawn[-1]
