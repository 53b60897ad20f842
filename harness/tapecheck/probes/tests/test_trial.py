"""Probes on real subjects."""

import random
from dataclasses import replace

import numpy as np
import pytest

from tapecheck.frameworks import parse_subject
from tapecheck.ops.table import OPS
from tapecheck.probes.data import Probe
from tapecheck.probes.failures import FailureBuilder
from tapecheck.probes.methods import METHODS
from tapecheck.probes.plan import survey
from tapecheck.probes.printer import script_for
from tapecheck.probes.referee.result import Differs
from tapecheck.probes.referee.tests.making import probe
from tapecheck.probes.trial import examine, try_probe
from tapecheck.probes.values import freeze
from tapecheck.subject.reproducer import reproduces

FAMILIES = ("Core", "Elementwise", "Complex", "Special functions")


@pytest.mark.parametrize("way", METHODS)
@pytest.mark.parametrize("subject", ["reference", "tf", "tf,mode=xla", "jax", "jax,mode=jit"])
def test_every_way_agrees_on_a_complex_product(subject, way, host_of):
    check = probe("multiply", [1 + 2j, 3 - 1j], 0.5 + 1j, dtype="complex128", way=way).but(seed=3)
    lacking = subject.startswith("jax") and way == "jacobian_loop"
    assert try_probe(check, host_of(subject)).status == ("unsupported" if lacking else "pass")


@pytest.mark.parametrize("name", [name for name, op in OPS.items() if op.family in FAMILIES])
def test_each_call_of_a_row_has_the_gradient_that_tensorflow_gives(name, host_of):
    op = OPS[name]
    first = replace(survey(op, op.dtypes)[0], way="gradient", effort=0)
    # TensorFlow has no gradient for these functions' other operands.
    sources = {"math.betainc": ("x",), "math.zeta": ("q",)}.get(name, first.sources)
    for call in (*op.calls, *op.large):
        (check,) = replace(first, call=call, sources=sources).probes(random.Random(0))
        verdict = try_probe(check, host_of("tf"))
        if verdict.status != "pass":
            assert verdict.failure, (call.key, verdict.reason)
            is_negative_perm = "perm=[-1" in call.key and verdict.failure.kind == "raises"
            assert verdict.failure.kind == "accuracy" or is_negative_perm, verdict.failure.summary


def test_a_function_that_jax_lacks_is_unsupported(host_of):
    assert try_probe(probe("xdivy", 1, 2), host_of("jax")).status == "unsupported"


def test_a_rejected_forward_call_is_unsupported(host_of):
    verdict = try_probe(probe("bessel_j0", 1, dtype="bfloat16", way="second"), host_of("tf"))
    assert verdict.status == "unsupported"
    assert "forward pass raises" in verdict.reason


def test_a_derivative_that_is_declined_in_words_is_unsupported(host_of):
    dilated = probe("conv1d", np.ones((1, 5, 1)), np.ones((2, 1, 2)), call="dilations")
    assert try_probe(dilated, host_of("tf")).failure is None
    assert try_probe(probe("betainc", 1, 2, 0.5), host_of("jax")).status == "unsupported"


@pytest.mark.parametrize(
    "check", [probe("space_to_depth", np.zeros((0, 2, 2, 1))), probe("complex", 1, 2)]
)
def test_no_op_is_blamed_for_the_limits_of_the_jacobian_loop(check, host_of):
    assert try_probe(check.but(way="jacobian_loop"), host_of("tf")).failure is None


def test_qr_is_not_blamed_for_the_sign_that_fixes_its_factors(host_of):
    check = probe("qr", [[0.75, 1.5], [-1.25, 1.125]], way="forward_over_forward")
    (results,) = examine([check], host_of("tf,mode=function"))
    assert (results[-1].verdict.order, results[-1].verdict.status) == (2, "pass")


def test_a_jacobian_over_a_declined_gradient_is_unsupported(host_of):
    grouped = probe("conv2d", np.ones((1, 2, 2, 2)), np.ones((2, 1, 1, 2)), way="jacobian")
    assert try_probe(grouped, host_of("tf")).failure is None


def test_a_jacobian_over_no_rows_has_one_cause_whatever_the_op(host_of):
    checks = [probe("space_to_depth", np.zeros((0, 2, 2, 1))), probe("sort", np.zeros((0, 2)))]
    failures = [try_probe(check.but(way="jacobian"), host_of("tf")).failure for check in checks]
    if not all(failures):
        pytest.skip("this release has no such defect")
    assert {failure.cause for failure in failures} == {"jacobian/raises/empty-output"}


def test_a_reproducer_passes_where_the_defect_is_absent(host_of):
    check = probe("sqrt", 1 + 1j, dtype="complex128")
    failure = try_probe(check, host_of("tf,mode=xla")).failure
    if failure is None:
        pytest.skip("this release has the conjugate")
    source = failure.reproducer.source.replace("jit_compile=True", "jit_compile=False")
    cured = replace(failure, reproducer=replace(failure.reproducer, source=source))
    assert not reproduces(cured, host_of("tf"))


def test_a_convention_is_pinned_by_its_script(host_of):
    host = host_of("reference")
    failure = try_probe(probe("relu", 0), host).failure
    assert (failure.kind, failure.cause) == ("convention", "nn.relu/convention")
    assert reproduces(failure, host)


def test_the_script_of_a_bfloat16_scalar_fails_by_its_assertion(host_of):
    op, host = OPS["cos"], host_of("tf")
    operands = freeze(op, "bfloat16", [np.array(1.0)])
    sound = Probe(op.name, op.calls[0].key, "bfloat16", "gradient", ("x",), operands)
    way, script = METHODS["gradient"], script_for(sound, "gradient", parse_subject("tf"))
    ruling = Differs("wrong", 0, np.array(5.0), np.array(0.1), "bfloat16")
    failure = FailureBuilder(sound, way, script, way).about(ruling, [np.array(1.0)]).failure
    assert reproduces(failure, host, fresh=False)
