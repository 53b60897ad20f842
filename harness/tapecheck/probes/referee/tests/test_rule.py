"""The referee's rulings on derivatives that are handed to it."""

import math

import mpmath
import numpy as np
import pytest

from tapecheck.ops.table import OPS
from tapecheck.probes.data import Probe
from tapecheck.probes.inputs import arrays_of
from tapecheck.probes.methods import METHODS
from tapecheck.probes.referee.result import (
    NO_DERIVATIVE,
    VALUE_IS_OFF,
    Agrees,
    Convention,
    Differs,
    Inconclusive,
    OutsideSlopes,
    Unbalanced,
)
from tapecheck.probes.referee.rule import Referee
from tapecheck.probes.referee.tests.making import probe, referee


def rule(probe, *found):
    parts = [None if x is None else np.array(x, probe.dtype) for x in found]
    return referee(probe).judge(METHODS[probe.way], parts)


def symptom(ruling):
    return ruling.symptom if isinstance(ruling, Differs) else type(ruling)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (math.cos(1), Agrees),
        (math.cos(1) * (1 + 1e-15), Agrees),
        (math.cos(1) * (1 + 1e-11), "accuracy"),
        (math.cos(1) * (1 + 1e-6), "wrong"),
        (math.nan, "nonfinite"),
        (None, "none"),
        ([math.cos(1)], "shape"),
    ],
)
def test_errors_are_graded(found, expected):
    assert symptom(rule(probe("sin", 1), found)) == expected


def test_a_gradient_in_another_dtype_is_wrong():
    ruling = referee(probe("sin", 1)).judge(METHODS["gradient"], [np.array(math.cos(1), "float32")])
    assert symptom(ruling) == "dtype"


@pytest.mark.parametrize(("variance", "expected"), [(0, Inconclusive), (2.25, "nonfinite")])
def test_an_empty_output_does_not_hide_a_pole(variance, expected):
    operands = np.zeros((0, 2)), [0.75, 1.5], [1.25, variance], [], [], variance / 3.5
    check = probe("nn.batch_normalization", *operands, sources="mean")
    assert symptom(rule(check, [0, math.nan])) == expected


@pytest.mark.parametrize(
    ("op", "at", "expected"),
    [
        ("sigmoid", 40 - 3e10j, "accuracy"),
        ("tanh", 20 + 1e10j, "accuracy"),
        ("expm1", -40 + 1e10j, "accuracy"),
        ("sigmoid", 30 - 3e10j, "wrong"),
        ("acos", 3 - 1e20j, "wrong"),
    ],
)
def test_a_slope_of_zero_in_a_complex_tail_is_graded_as_in_a_real_one(op, at, expected):
    assert symptom(rule(probe(op, at, dtype="complex128"), 0)) == expected


def test_none_may_stand_for_zero():
    assert rule(probe("floor", 0.75), None) == Agrees()


@pytest.mark.parametrize(
    "check",
    [
        probe("sqrt", 0),
        probe("floor", 1),
        probe("sqrt", -1, dtype="complex128"),
        probe("atan2", 0, -1),
    ],
)
def test_poles_jumps_and_cuts_get_no_verdict(check):
    assert rule(check, *[7] * len(check.sources)) == NO_DERIVATIVE


@pytest.mark.parametrize(
    ("check", "found"),
    [
        (probe("relu", 0), [0]),
        (probe("relu", 0), [1]),
        (probe("abs", 0), [math.nan]),
        (probe("maximum", 1, 1), [0.5, 0.5]),
        (probe("maximum", 1, 1), [1, 0]),
        (probe("reduce_max", [2, 2, 1]), [[0.5, 0.5, 0]]),
        (probe("sort", [1, 1, 1]), [[1, 1, 1]]),
        (probe("reduce_std", [3, 3, 3], dtype="float32"), [[1.5e-8, 1.5e-8, 1.5e-8]]),
        (probe("elu", 0, way="second"), [1]),
        (probe("pow", 0, 1, sources="x"), [math.nan]),
        (probe("clip_by_value", 1, 1, 1, sources="x"), [1]),
        (probe("abs", [0, 1, -2]), [[math.nan, 1, -1]]),
        (probe("sort", [1, 1, 1], way="forward"), [[1, 1, 1]]),
        (probe("abs", [0, 1, -2], way="jacobian"), [np.diag([0, 1, -1]) * [[math.nan, 1, 1]]]),
        (probe("pow", [0, 2], [1, 3], sources="x"), [[math.nan, 12]]),
    ],
)
def test_subgradients_and_disputed_points_are_conventions(check, found):
    assert isinstance(rule(check, *found), Convention)


@pytest.mark.parametrize(
    ("check", "found", "expected"),
    [
        (probe("abs", [0, 1, -2]), [0, math.nan, -1], "nonfinite"),
        (probe("reduce_max", [2, 2, 1]), [0.5, 0.5, math.nan], "nonfinite"),
        (probe("relu", [0, 1, -2], way="forward"), [0, 2, 0], "wrong"),
        (probe("relu", [0, 1, -2], way="forward"), None, "none"),
        (probe("relu", [0, 1, -2], way="jacobian"), np.diag([0, 1, 1]), "wrong"),
        (probe("elu", [0, 1, -2], way="second"), [1, 0, 0], "wrong"),
        (probe("pow", [0, 2], [1, 3], sources="x"), [1, 11], "wrong"),
        (probe("pow", 0, 1, sources="x"), [1], "shape"),
    ],
)
def test_a_kink_or_a_dispute_excuses_only_the_entries_that_it_touches(check, found, expected):
    assert symptom(rule(check, found)) == expected


@pytest.mark.parametrize(
    ("check", "found"),
    [
        (probe("relu", 0), [1.5]),
        (probe("maximum", 1, 1), [1, 1]),
        (probe("maximum", 1, 1), [0, 0]),
        (probe("reduce_max", [2, 2, 1]), [[0.5, 0.25, 0.25]]),
    ],
)
def test_a_value_outside_the_subdifferential_is_wrong(check, found):
    assert isinstance(rule(check, *found), OutsideSlopes)


@pytest.mark.parametrize(
    "check",
    [
        probe("sin", 1e20, dtype="float32"),
        probe("sinc", 1e20),  # Every float near it is an even integer.
        probe("sinc", 1e20, dtype="bfloat16"),
        probe("fresnel_sin", 1e20, dtype="float32"),
        probe("reciprocal", 1e-20, dtype="float32"),
        probe("exp", -100, dtype="float32"),
    ],
)
def test_ill_conditioned_overflowing_and_subnormal_results_are_not_blamed(check):
    assert isinstance(rule(check, math.nan), Inconclusive)


def test_noise_where_a_second_derivative_cancels_is_only_inaccurate():
    check = probe("reduce_euclidean_norm", [[-1e-20], [1]], dtype="float32", way="second")
    assert symptom(rule(check, [[-65536], [0]])) == "accuracy"


def test_a_value_that_cancelled_to_zero_excuses_no_derivative():
    check = probe("elu", -1e-20, way="second")
    ruling = Referee(check, [np.array(0.0)]).judge(METHODS["second"], [np.array(0.0)])
    assert symptom(ruling) == "wrong"


@pytest.mark.parametrize(("error", "expected"), [(2e-7, "accuracy"), (1e-5, "wrong")])
def test_a_saturated_tail_may_have_the_noise_of_terms_of_size_one(error, expected):
    logits = np.array([9, 18, -1.25])
    check = probe("sparse_softmax_cross_entropy_with_logits", [logits], dtype="float32")
    gradient = np.exp(logits) / np.exp(logits).sum() - [0, 1, 0]
    assert symptom(rule(check, [gradient + error])) == expected


@pytest.mark.parametrize("name", ["asinh", "rsqrt"])
def test_a_power_of_a_large_input_is_no_saturated_tail(name):
    assert symptom(rule(probe(name, 1e20, dtype="float32"), 0)) == "wrong"


def test_an_infinite_output_may_have_any_tangent_and_the_others_are_still_judged():
    check = probe(
        "cumulative_logsumexp", [1, 2, 3], way="forward", call="exclusive=True, reverse=F"
    )
    assert isinstance(rule(check, [math.nan, 1, 1]), Inconclusive)
    assert symptom(rule(check, [0, 1, 2])) == "wrong"


def test_a_limit_of_zero_breaks_the_precondition_of_clipping():
    check = probe("clip_by_global_norm", [1, 2], 2, 0, sources="limit")
    assert isinstance(rule(check, math.nan), Inconclusive)


def test_a_wrong_forward_value_is_not_blamed_on_the_derivative():
    ruling = Referee(probe("sin", 1), [np.array(0.5)]).judge(METHODS["gradient"], [np.array(0.1)])
    assert ruling == VALUE_IS_OFF


@pytest.mark.parametrize(("error", "expected"), [(1e-7, Inconclusive), (1e-4, "wrong")])
def test_a_derivative_may_inherit_an_error_that_the_forward_value_has(error, expected):
    check = probe("sin", 1)
    judge = Referee(check, [np.array(math.sin(1) * (1 + 1e-8))]).judge
    assert symptom(judge(METHODS["gradient"], [np.array(math.cos(1) * (1 + error))])) == expected


def test_a_row_that_vanishes_leaves_the_others_saturated():
    logits = np.array([[1.0, 2.0, 19.0], [900.0, 1.0, 2.0]])
    check = probe("sparse_softmax_cross_entropy_with_logits", logits)
    (gradient,) = referee(check).truth(METHODS["gradient"])
    gradient[0, 2] += 2e-15
    assert symptom(rule(check, gradient)) == "accuracy"


@pytest.mark.parametrize("tie", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_a_choice_that_rounding_made_is_not_blamed(seed, tie):
    """The first window's two sums differ by half a rounding, so either may get its gradient."""
    rng = np.random.default_rng(seed)
    start, shift = rng.integers(1, 32, 2) * 2 / 128
    filters = [1 + shift, 1 + shift + 2**-7]
    x = [1.25 + start, 1.25 + start, 1.25 + start - 2**-7 if tie else 0.25]
    operands = np.reshape(x, (1, 1, 3, 1)), np.reshape(filters, (1, 2, 1))
    check = probe("dilation2d", *operands, dtype="bfloat16")
    ruling = rule(check, np.reshape([1, 1, 0], (1, 1, 3, 1)), np.reshape([2, 0], (1, 2, 1)))
    assert isinstance(ruling, Inconclusive | Convention)


def test_a_matrix_that_is_singular_to_rounding_excuses_a_nan_and_an_exception():
    nearly, well = (probe("inv", [[1e9, 0], [0, x]]) for x in (1e-9, 1e9))
    assert isinstance(rule(nearly, np.full((2, 2), math.nan)), Inconclusive)
    assert isinstance(referee(nearly).excuse_for_raising(METHODS["gradient"]), Inconclusive)
    assert symptom(rule(well, np.full((2, 2), math.nan))) == "nonfinite"
    assert referee(well).excuse_for_raising(METHODS["gradient"]) is None


def test_a_singular_matrix_is_no_excuse_for_a_polynomial():
    assert referee(probe("det", [[1, 1], [1, 1]])).excuse_for_raising(METHODS["gradient"]) is None


def test_one_bad_entry_shows_in_a_large_gradient_of_a_curved_op():
    op = OPS["math.reduce_euclidean_norm"]
    check = Probe(op.name, op.large[0].key, "float32", "gradient", ("x",), (), 1)
    (x,), (cotangent,) = arrays_of(check).operands, arrays_of(check).cotangents
    length = np.linalg.norm(x)
    gradient = cotangent * x / length
    judge = Referee(check, [np.asarray(length)]).judge
    assert judge(METHODS["gradient"], [gradient]) == Agrees()
    gradient[5, 7] *= -1
    assert isinstance(judge(METHODS["gradient"], [gradient]), Unbalanced)


def test_one_bad_entry_shows_in_a_large_gradient():
    check = Probe("matmul", OPS["matmul"].large[0].key, "float32", "gradient", ("a", "b"), (), 1)
    (a, b), (cotangent,) = arrays_of(check).operands, arrays_of(check).cotangents
    gradients = [cotangent @ b.T, a.T @ cotangent]
    judge = Referee(check, [a @ b]).judge
    assert judge(METHODS["gradient"], gradients) == Agrees()
    gradients[1][5, 7] += 1
    assert isinstance(judge(METHODS["gradient"], gradients), Unbalanced)


MPMATH = {
    "bessel_i0e": lambda x: mpmath.besseli(0, x) * mpmath.exp(-x),
    "bessel_i1e": lambda x: mpmath.besseli(1, x) * mpmath.exp(-x),
    "bessel_k1e": lambda x: mpmath.besselk(1, x) * mpmath.exp(x),
    "bessel_y1": lambda x: mpmath.bessely(1, x),
    "dawsn": lambda x: mpmath.sqrt(mpmath.pi) / 2 * mpmath.exp(-x * x) * mpmath.erfi(x),
    "digamma": mpmath.digamma,
    "fresnel_cos": mpmath.fresnelc,
    "spence": lambda x: mpmath.re(mpmath.polylog(2, 1 - x)),
}


@pytest.mark.parametrize("name", MPMATH)
@pytest.mark.parametrize("x", [1e-9, 0.75, 12.25])
def test_special_functions_agree_with_mpmath(name, x):
    for way in (METHODS["gradient"], METHODS["second"]):
        (found,) = referee(probe(name, x)).truth(way)
        with mpmath.workdps(50):
            expected = mpmath.diff(MPMATH[name], x, way.order, h=mpmath.mpf(x) / 10**10)
        assert found == pytest.approx(float(expected), rel=1e-12, abs=1e-30)


def test_a_function_that_is_zero_throughout_may_have_the_noise_of_its_terms():
    judge = referee(probe("lbeta", [0.75])).judge
    assert judge(METHODS["gradient"], [np.array([-5.6e-17])]).symptom == "accuracy"
    assert judge(METHODS["gradient"], [np.array([1e-9])]).symptom == "wrong"


def test_the_winner_of_a_saturated_softmax_has_the_noise_of_the_tails():
    at, way = [261.75, -90.0, 246.25], METHODS["second"]
    saturated = referee(probe("nn.softmax", at, dtype="float32").but(seed=1))
    (true,) = saturated.truth(way)
    assert saturated.judge(way, [np.float32(true + 2e-7 * np.eye(3)[0])]).symptom == "accuracy"
    assert saturated.judge(way, [np.float32(true + 1e-3 * np.eye(3)[0])]).symptom == "wrong"
