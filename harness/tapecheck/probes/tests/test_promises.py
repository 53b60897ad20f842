"""What a subject got wrong is a finding: never inconclusive, unsupported or a convention."""

import numpy as np
import pytest

from tapecheck.core.arrays import Frozen
from tapecheck.ops.table import OPS
from tapecheck.probes.data import Probe
from tapecheck.probes.referee.tests.making import probe
from tapecheck.probes.tests.test_search import grave, search
from tapecheck.probes.trial import try_probe
from tapecheck.subject.reproducer import reproduces
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.trial import try_tape

BROKEN = "tapecheck.probes.tests.broken_ops:tf"


@pytest.mark.parametrize(
    ("op", "kind"),
    [
        ("sin", "nonfinite"),
        ("cos", "wrong"),
        ("exp", "wrong"),
        ("negative", "wrong"),
        ("square", "wrong"),
    ],
)
def test_a_wrong_value_shrinks_to_one_cause_whose_script_fails(op, kind, host_of):
    host = host_of(BROKEN)
    witness, failure = grave(search(host, op, visits=[0]))[f"{op}/value"]
    assert (failure.kind, failure.order, failure.curve) == (kind, 0, None)
    assert "the value is wrong" in failure.summary
    assert (witness.way, witness.dtype) == ("gradient", "float64")
    assert reproduces(failure, host, fresh=False)
    assert not reproduces(failure, host_of("reference"), fresh=False)


def test_a_wrong_value_of_a_large_call_fails(host_of):
    check = Probe("matmul", OPS["matmul"].large[0].key, "float32", "gradient", ("a", "b"), (), 1)
    failure = try_probe(check, host_of(BROKEN)).failure
    assert failure.cause == "matmul/value"
    assert reproduces(failure, host_of(BROKEN), fresh=False)
    assert not reproduces(failure, host_of("reference"), fresh=False)


def test_a_nan_value_in_a_tape_program_fails_beside_a_pole_and_an_extreme_number(host_of):
    statements = (
        *(s.NewTape("t0"), s.Enter("t0"), s.Watch("t0", "x0")),
        s.Apply("a0", s.Expression("tf.math.log({0})", ("x1",))),
        s.Apply("a1", s.Expression("tf.sin({0})", ("x0",))),
        *(s.Exit("t0"), s.Gradient("g0", "t0", "a1", "x0")),
    )
    program = s.Program((s.Leaf("x0", "constant"), s.Leaf("x1", "constant")), statements)
    inputs = (Frozen.of(np.float32([0.75, 1.5])), Frozen.of(np.float32([0, 1e-20])))
    assert try_tape(s.TapeCheck(program, inputs), host_of(BROKEN)).failure.kind == "nonfinite"


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        (probe("tanh", 0.75, way="second"), "tanh/value/raises-InternalError"),
        (probe("floor", 0.75), "floor/value/raises-ZeroDivisionError"),
        (probe("sigmoid", -0.75), "nn.sigmoid/value/raises-ValueError"),
        (probe("sqrt", 0), "sqrt/raises-InternalError/gradient"),
        (probe("abs", 0.75, way="jacobian"), "jacobian/raises-ValueError/every-op"),
    ],
)
def test_an_exception_that_declines_nothing_is_a_finding(check, cause, host_of):
    failure = try_probe(check, host_of(BROKEN)).failure
    assert (failure.kind, failure.cause) == ("raises", cause)
    assert reproduces(failure, host_of(BROKEN), fresh=False)


@pytest.mark.parametrize(
    ("check", "status"),
    [
        (probe("sign", 0.75), "unsupported"),
        (probe("maximum", 1, 2), "unsupported"),
        (probe("abs", 0.75, way="jacobian_loop"), "unsupported"),
        (probe("sigmoid", -1e20), "inconclusive"),
        (probe("sin", 1e20), "inconclusive"),
    ],
)
def test_a_declined_call_and_an_extreme_input_are_no_findings(check, status, host_of):
    assert try_probe(check, host_of(BROKEN)).status == status


def test_the_nan_of_clipping_zeros_by_their_global_norm_is_a_defect(host_of):
    verdict = try_probe(probe("clip_by_global_norm", [0, 0], 0, 1.5), host_of("tf"))
    if verdict.status == "pass":
        pytest.skip("this release has no such defect")
    assert (verdict.failure.kind, verdict.failure.expected) == ("nonfinite", "[1.0, 1.0]")
