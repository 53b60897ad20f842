"""Special functions keep their digits where a library's series would lose them."""

import pytest
from flint import arb, ctx
from scipy.special import gammainc

from tapecheck.ops.table import OPS


@pytest.mark.parametrize("x", [249, 251, 800, 1000, 1200])
def test_the_incomplete_gamma_function_is_precise_at_a_large_shape(x):
    with ctx.workprec(440):
        ball = OPS["math.igamma"].exact(arb(1000) + arb(2) ** -132, arb(x))
    assert ball.rel_accuracy_bits() > 360
    assert float(ball) == pytest.approx(gammainc(1000, x), rel=1e-10, abs=0)
