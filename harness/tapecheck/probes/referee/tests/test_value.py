"""The referee's rulings on values that are handed to it."""

import math

import numpy as np
import pytest

from tapecheck.probes.referee.result import Malformed, WrongValue
from tapecheck.probes.referee.tests.making import probe
from tapecheck.probes.referee.value import is_ordinary, judge_value


def rule(check, found):
    return judge_value(check, [np.array(found, check.dtype)])


@pytest.mark.parametrize(
    ("check", "found"),
    [
        (probe("sin", 1), math.sin(1) * (1 + 1e-6)),
        (probe("sin", 1, dtype="float32"), math.sin(1) * 1.01),
        (probe("sin", 1, dtype="bfloat16"), math.sin(1) * 2),
        (probe("sin", 1e-6), 0),
        (probe("sin", 0), math.nan),
        (probe("softplus", 1e4, dtype="float32"), math.inf),
        (probe("relu", 0), 0.5),
        (probe("exp", [1, 20, -3]), [3, math.exp(20), math.exp(-3)]),
        (probe("exp", 1j, dtype="complex128"), np.exp(-1j)),
        (probe("pow", [0, 2], [1, 3]), [0, 9]),
    ],
)
def test_a_value_that_is_off_at_an_ordinary_input_is_wrong(check, found):
    assert isinstance(rule(check, found), WrongValue)


@pytest.mark.parametrize(
    ("check", "found"),
    [
        (probe("sin", 1), math.sin(1) * (1 + 1e-8)),
        (probe("softplus", -45), 0),
        (probe("pow", 0, 0), math.nan),
    ],
)
def test_an_inaccurate_or_disputed_value_is_not_wrong(check, found):
    assert rule(check, found) is None


@pytest.mark.parametrize(
    "check",
    [
        probe("sin", 1e-20),
        probe("sin", 100, dtype="float16"),
        probe("exp", 80, dtype="float32"),
        probe("sqrt", 0),
        probe("floor", 1),
        probe("sqrt", -1, dtype="complex128"),
        probe("inv", [[1, 1], [1, 1.001]], dtype="float32"),
        probe("tridiagonal_solve", -np.ones((3, 3)), np.ones((3, 1)), call="partial_pivoting"),
    ],
)
def test_limits_edges_jumps_and_bad_conditions_are_not_ordinary(check):
    assert not is_ordinary(check)


@pytest.mark.parametrize("outputs", [[], [None], [0.5], [np.array([0.5])], [np.array("a")]])
def test_the_form_of_a_value_is_judged_at_any_input(outputs):
    assert judge_value(probe("sin", 1e20), outputs) == Malformed([()])
