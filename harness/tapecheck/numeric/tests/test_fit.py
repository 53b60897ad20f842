import numpy as np
import pytest

from tapecheck.numeric.fit import AGAIN, AROUND, Line


def line(fn, x, dtype):
    def at(t):
        return np.atleast_1d(fn(dtype(x + t))).astype(float)

    return Line(lambda t: at(t) - at(0.0), at(0.0), float(np.finfo(dtype).eps))


@pytest.mark.parametrize(("dtype", "tightness"), [(np.float32, 1e-3), (np.float64, 1e-6)])
def test_the_error_covers_the_true_slope_and_is_tight(dtype, tightness):
    for x in np.random.default_rng(0).uniform(-2, 2, 200).astype(dtype).tolist():
        smooth = line(lambda t: np.exp(np.sin(3 * t)), x, dtype)
        slope = smooth.best()
        assert abs(slope.value - 3 * np.cos(3 * x) * np.exp(np.sin(3 * x))) <= slope.error
        assert slope.error <= 3 * np.e * tightness


@pytest.mark.parametrize("offsets", [AROUND, AGAIN])
def test_the_error_covers_a_kink_anywhere_among_the_points(offsets):
    for x in np.linspace(-1.2, 1.2, 241):
        slope = line(np.abs, x, np.float64).slope(1.0, offsets)
        for side in (x - 1e-9, x + 1e-9):
            assert abs(slope.value - np.sign(side)) <= slope.error + 1e-7


def test_a_hidden_float32_staircase_is_not_taken_for_flat():
    assert line(np.float32, 1.0, np.float64).best().value == pytest.approx(1, rel=1e-4)
