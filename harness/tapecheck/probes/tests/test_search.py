"""The search finds planted faults, names each once, and raises no alarm on the reference."""

import numpy as np
import pytest

from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.core.verdict import MILD_KINDS
from tapecheck.frameworks import parse_subject
from tapecheck.probes.failures import cause_of
from tapecheck.probes.methods import METHODS
from tapecheck.probes.referee.tests.making import probe
from tapecheck.probes.search import survey_visits, visit
from tapecheck.probes.shrinking import Shrinker
from tapecheck.probes.trial import try_probe, worst
from tapecheck.subject.reproducer import reproduces
from tapecheck.subject.supervisor import Host, Limits

PLANTED = "tapecheck.probes.tests.planted_ops:tf"
REAL = Scope(dtypes=frozenset({"float32", "float64"}))


def search(host, op, *, visits=range(2), seed=0, seen=(), scope=REAL, programs=None):
    budget = SearchBudget(seconds=600, grace=60, seen=seen, programs=programs)
    for number in visits:
        visit(host, op, number, seed, scope, budget)
    return budget


def grave(budget):
    return {f.cause: (witness, f) for witness, f in budget.found if f.kind not in MILD_KINDS}


def settled(check, host):
    witness = worst(check, host)
    return Shrinker(host, Scope(), SearchBudget(seconds=600, grace=60)).settle(witness)


def test_a_known_defect_does_not_hide_another_in_the_same_op(host_of):
    host = host_of(PLANTED)
    at_zero, at_one = "sin/wrong/gradient/zero", "sin/wrong/gradient/point"
    assert set(grave(search(host, "sin"))) == {at_zero, at_one}
    assert set(grave(search(host, "sin", seen=[at_zero]))) == {at_one}


@pytest.mark.parametrize("seed", [1, 2])
def test_a_defect_that_shows_everywhere_has_one_cause_and_a_plain_witness(seed, host_of):
    host = host_of(PLANTED)
    budget = search(host, "exp", visits=range(20, 23), seed=seed)
    ((witness, failure),) = grave(budget).values()
    assert failure.cause == "exp/wrong/gradient"
    assert (witness.dtype, witness.way, witness.seed) == ("float64", "gradient", 0)
    assert [x.values for x in witness.operands] == [(0.75,)]
    counted = {cell.cause for cell in budget.tally.checks} - {None}
    assert counted == {failure.cause for _, failure in budget.found}


@pytest.mark.parametrize("way", ["forward", "jacobian"])
def test_a_rule_that_raises_has_one_cause_whatever_the_way_and_the_exception(way, host_of):
    host = host_of("tf")
    check = probe("top_k", [1, 3, 2], way=way, call="index_type=tf.int64")
    if try_probe(check, host).failure is None:
        pytest.skip("this release has no such defect")
    cause = settled(check, host)
    assert cause == "math.top_k/raises-InvalidArgumentError/gradient/index_type-int64"


def test_a_slight_error_at_an_extreme_input_is_followed_until_it_is_plain_to_see(host_of):
    host, budget = host_of(PLANTED), SearchBudget(seconds=600, grace=60)
    check = probe("tanh", 1e-6)
    Shrinker(host, Scope(), budget).settle(worst(check, host))
    ((_, failure),) = budget.found
    assert failure.cause == "tanh/order1/tiny"
    assert float(failure.observed) >= 1.01 * float(failure.expected)


@pytest.mark.parametrize("scale", [2, 1e4, 2**-10])
def test_a_defect_at_singular_matrices_has_one_cause_at_any_size(scale, host_of):
    check = probe("linalg.lu", scale * np.array([[1, 2], [2, 4]]))
    assert settled(check, host_of("jax")) == "linalg.lu/nonfinite/gradient/degenerate"


@pytest.mark.parametrize("sources", ["a", "b", "a b"])
def test_a_defect_of_every_source_has_one_cause_whichever_was_drawn(sources, host_of):
    check = probe("special.beta", [0.75, 1.5], [1.25, 1.5], way="second", sources=sources)
    assert settled(check.but(seed=2), host_of("jax")) == "jax.scipy.special.beta/wrong/second/tie"


def test_the_argument_is_probed_where_the_parameters_are_declined(host_of):
    found = grave(search(host_of("jax"), "betainc", visits=[0]))
    assert "math.betainc/nonfinite/gradient/d_x/zero" in found


def test_the_numbers_beside_an_empty_operand_name_no_cause():
    zeros = probe("depthwise_conv2d", np.zeros((0, 2, 2, 1)), np.zeros((2, 2, 1, 1)))
    cause = cause_of(zeros, METHODS["gradient"], "wrong")
    assert str(cause) == "nn.depthwise_conv2d/wrong/gradient/empty"


def test_a_wrong_value_for_an_empty_batch_is_not_named_like_one_for_any(monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
    check = probe("conv1d", np.zeros((0, 3, 1)), [[[0.75]], [[1.5]]], dtype="float32")
    with Host(parse_subject("tf")) as host:
        if try_probe(check, host).failure is None:
            pytest.skip("this release has no such defect")
        assert settled(check, host) == "nn.conv1d/value/empty"


def test_a_way_that_raises_whatever_the_op_is_blamed_on_one(host_of):
    host = host_of(PLANTED)
    assert try_probe(probe("cos", 1, way="jacobian"), host).status == "unsupported"
    assert try_probe(probe("multiply", 1, 2, way="jacobian"), host).failure.kind == "raises"


def test_a_witness_replays_with_its_cause_script_and_curve(host_of):
    host = host_of(PLANTED)
    witness, failure = grave(search(host, "sin"))["sin/wrong/gradient/zero"]
    assert try_probe(witness, host).failure == failure
    assert reproduces(failure, host)
    curve = failure.curve
    middle = curve.xs.index(curve.at)
    assert (curve.at, curve.observed[middle], curve.true[middle]) == (0, 0.5, 1)


@pytest.mark.parametrize("op", ["divide", "maximum", "nn.softmax"])
def test_the_reference_is_clean(op, host_of):
    host = host_of("reference")
    visits = range(len(survey_visits(op, host.subject, Scope())))
    budget = search(host, op, visits=visits, scope=Scope())
    assert budget.tally.programs > 100
    assert not grave(budget)


def test_a_gradient_that_hangs_is_not_waited_for_on_each_input():
    with Host(parse_subject("tapecheck.tests.unruly:hangs_backwards"), Limits(0.2)) as host:
        budget = search(host, "cos", seen=["cos/timeout/gradient"], programs=4)
    assert "cos/timeout/gradient" in {cell.cause for cell in budget.tally.checks}
    assert host.runs < 20


def test_the_scope_and_the_budget_are_kept(host_of):
    host = host_of(PLANTED)
    budget = search(host, "exp", scope=Scope(dtypes=frozenset({"float16"})))
    assert {cell.dtype for cell in budget.tally.checks} == {"float16"}
    assert {witness.dtype for witness, _ in budget.found} == {"float16"}
    assert search(host, "exp", scope=Scope(ops=frozenset({"sin"}))).tally.programs == 0
    assert search(host, "sin", programs=5).tally.programs == 5


def test_a_compiled_script_gets_more_inputs(host_of):
    def inputs_in_forward_mode(subject):
        host = host_of(subject)
        aspects = [x.aspect for x in survey_visits("cos", host.subject, REAL)]
        number = aspects.index("forward/float64/special/first")
        return search(host, "cos", visits=[number]).tally.programs

    assert inputs_in_forward_mode("jax") > 2 * inputs_in_forward_mode("tf")


def test_a_rule_that_drops_small_cotangents_is_found(tmp_path, monkeypatch):
    (tmp_path / "lossy.py").write_text(
        "import reftape as tf\nsine = tf.sin\n"
        "def backward(x, dy):\n"
        "    return dy * tf.cos(x) * tf.cast(tf.abs(dy) > 1e-8, dy.dtype)\n"
        "tf.sin = tf.custom_gradient(lambda x: (sine(x), lambda dy: backward(x, dy)))\n"
    )
    monkeypatch.chdir(tmp_path)
    with Host(parse_subject("lossy:tf")) as host:
        assert "sin/wrong/gradient/tiny-seed" in grave(search(host, "sin"))
