"""Cases on real subjects. `tapecheck check` runs them all; slower subjects get a sample here."""

import subprocess
import sys

import pytest

from tapecheck.cases.trial import record_of, try_case
from tapecheck.subject.reproducer import reproduces, standalone
from tapecheck_cases import all_cases, array, case, slices

CASES = {found.id: found for found in all_cases()}


def failures(cases, host):
    verdicts = [try_case(found, host) for found in cases]
    assert any(verdict.status == "pass" for verdict in verdicts)
    return [verdict.failure.summary for verdict in verdicts if verdict.failure]


def test_the_reference_passes_in_any_order(host_of):
    cases = list(CASES.values())
    assert failures([*cases, *reversed(cases)], host_of("reference")) == []


def test_the_reference_lacks_only_graphs_ragged_keras_3_and_native_memory(host_of):
    host = host_of("reference")
    beyond = {"function", "ragged.constant", "keras.Variable"}
    for found in CASES.values():
        is_beyond = found.rule == "PERSIST-16" or bool(found.tf.needs & beyond)
        assert (try_case(found, host).status == "unsupported") == is_beyond, found


def test_tensorflow_supports_and_passes_every_case(host_of):
    verdicts = {name: try_case(found, host_of("tf")) for name, found in CASES.items()}
    assert {name: v for name, v in verdicts.items() if v.status != "pass"} == {}


def test_a_warning_that_comes_once_a_process_is_seen_every_time(host_of):
    assert (
        failures([CASES["persist/gradient_inside_the_block_warns_once"]] * 2, host_of("tf")) == []
    )


@pytest.mark.parametrize("subject", ["tf,mode=function", "tf,mode=xla", "jax", "jax,mode=jit"])
def test_a_sample_passes_on_the_slower_subjects(host_of, subject):
    assert failures(list(CASES.values())[::19], host_of(subject)) == []


@case(expect=False)
def is_eager(tf):
    return tf.executing_eagerly()


@is_eager.twin(expect=False)
def _(jax, jnp):
    x = jnp.array(1.0)
    return not isinstance(x, jax.core.Tracer)


@pytest.mark.parametrize("subject", ["tf,mode=function", "tf,mode=xla", "jax,mode=jit"])
def test_a_compiled_pass_was_compiled(host_of, subject):
    assert try_case(is_eager, host_of(subject)).status == "pass"
    assert try_case(is_eager, host_of(subject.partition(",")[0])).status == "fail"
    assert try_case(CASES["flow/python_max_is_a_branch"], host_of(subject)).status == "unsupported"


def gradients(tf):
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        ys = {"dense": x * x, "sparse": tf.gather(x, [1, 1]), "none": tf.floor(x)}
    return {name: tape.gradient(y, x) for name, y in ys.items()}


def refuses(tf):
    raise ValueError("no")


RIGHT = {"dense": array([2, 4]), "sparse": slices([1, 1], [1, 1], rows=2), "none": None}


@pytest.mark.parametrize("subject", ["reference", "tf", "tf,mode=xla"])
@pytest.mark.parametrize(
    ("function", "arguments", "kind"),
    [
        (gradients, {"expect": RIGHT | {"sparse": slices([1, 2], [1, 1], rows=2)}}, "wrong"),
        (gradients, {"expect": RIGHT | {"none": array([0, 0])}}, "wrong"),
        (gradients, {"raises": ValueError}, "wrong"),
        (refuses, {"raises": TypeError}, "raises"),
        (refuses, {"expect": None}, "raises"),
    ],
)
def test_a_failure_has_a_reproducer_that_fails(host_of, subject, function, arguments, kind):
    wrong = case("MINE-01", family="mine", **arguments)(function)
    failure = try_case(wrong, host_of(subject)).failure
    assert (failure.kind, failure.cause, failure.rule) == (kind, wrong.id, "MINE-01")
    assert reproduces(failure, host_of(subject), fresh=False)


def test_a_reproducer_fails_only_while_the_defect_is_there(host_of, tmp_path):
    faulty = host_of("tapecheck.tests.faulty_tapes:slices_drop_repeated_rows")
    failure = try_case(case(expect=RIGHT)(gradients), faulty).failure
    for host, status in [(faulty, 1), (host_of("reference"), 0)]:
        (tmp_path / "script.py").write_text(standalone(failure, host))
        done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True)
        assert done.returncode == status, done.stderr
    assert not reproduces(failure, host_of("tf"), fresh=False)


def test_a_crash_is_a_failure_of_the_case(host_of):
    @case(expect=None)
    def crashes(tf):
        import os

        os._exit(3)

    failure = try_case(crashes, host_of("reference")).failure
    assert (failure.kind, failure.cause) == ("crash", crashes.id)


def test_a_record_has_both_spellings():
    record = record_of(CASES["kink/maximum_at_a_tie"])
    assert (record.rule, record.standing, record.differs) == ("KINK-03", "observed", True)
    assert record.tf.expected == "[float32(1.0), float32(0.0)]"
    assert record.jax.expected == "(float64(0.5), float64(0.5))"
    assert "tf.maximum(a, b)" in record.tf.source
    assert "jnp.maximum(a, b)" in record.jax.source
    assert record_of(CASES["watch/empty_structure"]).jax is None
