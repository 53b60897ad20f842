"""A subject's share of a run follows what it has found."""

from types import SimpleNamespace

import pytest

from tapecheck.frameworks import parse_subject
from tapecheck.run.fuzz.shares import weight
from tapecheck.run.totals import SubjectTotals


def totals(name, *causes):
    one = SubjectTotals(parse_subject(name))
    one.findings.update({x: SimpleNamespace(op=x.partition("/")[0]) for x in causes})
    return one


def weights(*run):
    return [weight(one, run) for one in run]


def test_a_subject_gains_time_by_each_faulty_op_and_not_by_each_cause():
    barren, one_cause, two_causes = weights(
        totals("torch"), totals("jax", "sin/huge"), totals("tf", "sin/huge", "sin/tiny")
    )
    assert barren < one_cause == two_causes


def test_a_compiled_mode_gains_nothing_by_the_causes_of_its_eager_one():
    barren, repeating, own = (
        weights(totals("tf", "sin/huge"), totals("tf,mode=xla", *causes))[1]
        for causes in ([], ["sin/huge"], ["sin/tiny"])
    )
    assert barren == repeating < own


def test_a_mode_gives_way_only_to_a_subject_that_runs_its_kernels():
    tf, *others = weights(*map(totals, ["tf", "tf,mode=function", "tf,mode=xla", "jax,mode=jit"]))
    assert [x / tf for x in others] == pytest.approx([1 / 3, 1, 1])
