"""Differences give derivatives within their stated errors, and own up to kinks, jumps and noise."""

import numpy as np
import pytest

from tapecheck.probes.differences.lines import Lines
from tapecheck.probes.differences.tables import Tables


def table(function, point, order=1, dtype="float64"):
    def rows(points):
        return np.array([np.atleast_1d(function(x)) for x in points.astype(dtype)], float)

    lines = Lines(rows, np.array(point, float), float(np.finfo(dtype).eps))
    return Tables.around(lines, np.arange(len(point)), np.ones(len(point))).thorough(order)


@pytest.mark.parametrize(("dtype", "most"), [("float64", 1e-5), ("float32", 0.1)])
def test_the_true_derivatives_lie_within_the_errors(dtype, most):
    for x, y in np.random.default_rng(0).uniform(0.3, 3, (40, 2)).astype(dtype).tolist():
        first = [np.cos(x) * y, np.sin(x)]
        second = [np.cos(x) - np.sin(x) * y, np.cos(x)]
        for order, true in enumerate([first, second], 1):
            axes = table(lambda z: np.sin(z[0]) * z[1], [x, y], order, dtype).axes
            assert np.all(np.abs(axes.values - true) <= axes.errors)
            assert axes.errors.max() < most


@pytest.mark.parametrize(
    ("function", "point", "order"),
    [
        (np.abs, [0], 1),
        (np.max, [1.5, 1.5], 1),
        (np.median, [1, 1, 1], 1),
        (np.floor, [2], 1),
        (np.sqrt, [0], 1),
        (lambda x: x * np.abs(x), [0], 2),
        (lambda x: x + np.random.default_rng(x.view("uint64")).normal(), [1], 1),
    ],
    ids=["kink", "tie", "kink off the axes", "jump", "edge", "kink of the slope", "noise"],
)
def test_a_point_without_a_derivative_is_not_smooth(function, point, order):
    with np.errstate(invalid="ignore"):
        assert not table(function, point, order).is_smooth(2.0**-8)


def test_a_kink_nearby_does_not_spoil_the_slope():
    found = table(lambda x: np.abs(x - 1.001), [1])
    assert found.is_smooth(1e-6)
    assert found.axes.values == pytest.approx(-1)


@pytest.mark.parametrize(
    ("function", "point", "dtype"),
    [
        (lambda x: x.astype("float32")[0], [0.7, 1], "float64"),
        (lambda x: (x[0] + x[1]) - x[1], [1e-4, 1e3], "float32"),
    ],
    ids=["a hidden cast", "absorption"],
)
def test_rounding_inside_the_op_is_not_taken_for_a_slope_of_zero(function, point, dtype):
    axes = table(function, point, dtype=dtype).axes
    assert abs(axes.values[0, 0] - 1) <= 4 * axes.errors[0, 0]
