"""A subject's share of a run follows what it has found lately."""

from types import SimpleNamespace

import pytest

from tapecheck.frameworks import parse_subject
from tapecheck.run.fuzz.shares import weight
from tapecheck.run.totals import SubjectTotals


def totals(name, **seconds_by_cause):
    """The letters of a cause before its `_` name the op."""
    one = SubjectTotals(parse_subject(name))
    for cause, seconds in seconds_by_cause.items():
        one.findings[cause] = SimpleNamespace(op=cause.partition("_")[0], found_after=seconds)
    return one


def weights(*run):
    return [weight(one, run, seconds=100) for one in run]


def test_only_an_op_that_is_new_in_the_later_half_gains_time():
    barren, stale, yielding = weights(
        totals("torch"), totals("tf", sin_huge=10, sin_tiny=90), totals("jax", sin_huge=60)
    )
    assert barren == stale < yielding


def test_a_compiled_mode_gains_nothing_by_the_causes_of_its_eager_one():
    eager = totals("tf", sin_huge=10)
    barren, repeating, own = (
        weights(eager, totals("tf,mode=xla", **found))[1]
        for found in ({}, {"sin_huge": 90}, {"sin_tiny": 90})
    )
    assert barren == repeating < own


def test_a_compiled_mode_gives_way_only_to_its_own_eager_one():
    tf, function, xla, jit = weights(
        *map(totals, ["tf", "tf,mode=function", "tf,mode=xla", "jax,mode=jit"])
    )
    assert [function / tf, xla / tf, jit / tf] == pytest.approx([1 / 2, 3 / 4, 1])
