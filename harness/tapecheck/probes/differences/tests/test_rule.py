"""Planted faults in ops without a definition are found and named, and sound ops are left alone."""

import pytest

from tapecheck.probes.differences.rule import BASIS
from tapecheck.probes.referee.tests.making import probe
from tapecheck.probes.tests.test_search import grave, search
from tapecheck.probes.trial import try_probe
from tapecheck.subject.reproducer import reproduces

PLANTED = "tapecheck.probes.differences.tests.planted_ops:tf"


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        ("rgb_to_yuv", "image.rgb_to_yuv/wrong/gradient"),
        ("per_image_standardization", "image.per_image_standardization/nonfinite/gradient/zero"),
        ("crelu", "nn.crelu/wrong/second"),
    ],
)
def test_a_planted_fault_has_one_cause_and_a_script_that_shows_it(op, cause, host_of):
    host = host_of(PLANTED)
    found = grave(search(host, op, visits=range(4)))
    assert set(found) == {cause}
    _, failure = found[cause]
    assert failure.basis == BASIS
    assert reproduces(failure, host, fresh=False)
    assert not reproduces(failure, host_of("tf"), fresh=False)


def test_a_value_that_is_nan_at_the_plainest_input_is_a_finding(host_of):
    found = grave(search(host_of(PLANTED), "image.rgb_to_hsv"))
    assert set(found) == {"image.rgb_to_hsv/value"}


@pytest.mark.parametrize(
    ("subject", "op"),
    [("tf", "crelu"), ("jax,mode=jit", "jax.lax.cummax")],
)
def test_a_sound_op_with_kinks_raises_no_alarm(subject, op, host_of):
    budget = search(host_of(subject), op, visits=range(2))
    assert not budget.found
    assert {cell.status for cell in budget.tally.checks} >= {"pass", "inconclusive"}


def test_a_kink_is_inconclusive_and_a_point_beside_it_passes(host_of):
    assert try_probe(probe("crelu", [0, 1, 2]), host_of("tf")).status == "inconclusive"
    assert try_probe(probe("crelu", [1e-4, 1, 2]), host_of("tf")).status == "pass"


def test_a_derivative_too_large_for_its_dtype_is_not_blamed(host_of):
    check = probe("jax.scipy.special.gamma", [34.96, 1.5], dtype="float32")
    assert try_probe(check, host_of("jax")).reason == "the derivative overflows"
    within = probe("jax.scipy.special.gamma", [5, 1.5], dtype="float32")
    assert try_probe(within, host_of("jax")).status == "pass"


def test_steps_across_a_pole_show_no_slope(host_of):
    """The matrix is singular 0.03 away, and JAX rightly gives 10.9 for its first entry."""
    a = [[6382.3506, -4805.101], [-4805.101, 3617.68]]
    check = probe("jax.lax.custom_linear_solve", a, [2.125, -1.625], dtype="float32")
    assert try_probe(check, host_of("jax")).status == "inconclusive"


def test_a_sampler_is_judged_only_where_it_repeats(host_of):
    check = probe("recompute_grad.dropout", range(1, 7), dtype="float32")
    assert try_probe(check, host_of("tf")).status in ("pass", "fail")
    assert "does not repeat" in try_probe(check, host_of("tf,mode=function")).reason


@pytest.mark.parametrize("subject", ["tf", "tf,mode=function", "tf,mode=xla"])
def test_a_sampler_is_differenced_with_the_noise_that_its_own_mode_draws(subject, host_of):
    """With no spread, the value is the same whatever the noise, and the gradient is not."""
    check = probe("random.stateless_normal", 0.75, 0)
    assert try_probe(check, host_of(subject)).status == "pass"


def test_a_fine_staircase_is_no_slope(host_of):
    check = probe("TruncateDiv", [0.75, 1.50003], [-1.25, 1e-4])
    assert try_probe(check, host_of("tf")).status == "pass"


def test_a_row_of_one_framework_is_unsupported_on_the_other(host_of):
    check = probe("jax.nn.mish", [0.75, -1.5, 2, -0.25])
    assert try_probe(check, host_of("jax,mode=jit")).status == "pass"
    assert try_probe(check, host_of("tf")).status == "unsupported"
