"""Keras on both back ends, for real."""

import pytest

from tapecheck.frameworks import parse_subject
from tapecheck.probes.referee.tests.making import probe
from tapecheck.probes.tests.test_search import grave, search
from tapecheck.probes.trial import try_probe
from tapecheck.run.suite import ops_named, shipped_by_id, shipped_checks
from tapecheck.subject.reproducer import reproduces

ON_JAX = "keras,backend=jax"


@pytest.fixture(scope="module")
def on_jax(host_of):
    return host_of(ON_JAX)


def test_only_its_own_rows_apply():
    subject = parse_subject(ON_JAX)
    ops = {op for check in shipped_checks() if check.applies_to(subject) for op in check.ops}
    assert {op.partition(".")[0] for op in ops} == {"keras"}
    assert ops_named(["huber", "Dense"], subject) == {"keras.losses.huber", "keras.layers.Dense"}
    assert ops_named(["prod"], subject) == {"keras.ops.prod"}


def test_the_search_finds_a_focal_loss_that_is_nan_at_a_confident_logit(on_jax):
    found = grave(search(on_jax, "losses.binary_focal_crossentropy.from_logits", visits=range(6)))
    assert "nonfinite" in {failure.kind for _, failure in found.values()}


def test_a_sigmoid_before_the_loss_freezes_training_on_jax_alone(on_jax):
    check = probe("losses.binary_crossentropy.of_sigmoid", [1, 1], [-20, -20], dtype="float32")
    failure = try_probe(check, on_jax).failure
    assert (failure.order, failure.expected[:4]) == (0, "20.0")
    assert reproduces(failure, on_jax, fresh=False)
    assert try_probe(check, next(on_jax.peers())).status == "pass"


def test_a_convention_shows_both_back_ends(on_jax):
    failure = try_probe(probe("keras.ops.maximum", 1.5, 1.5, dtype="float32"), on_jax).failure
    assert failure.kind == "convention"
    assert "On keras,backend=tensorflow it is" in failure.summary


def test_a_masked_step_is_meant_to_have_no_gradient(on_jax):
    check = probe("keras.layers.Masking", [[[0, 0], [1, 2], [0, 3]]], dtype="float32")
    assert try_probe(check, on_jax).failure.kind == "convention"


def test_a_value_that_only_the_other_back_end_can_fault_is_a_finding(on_jax):
    check = shipped_by_id()["probes/keras.layers.dense/plain"].content
    assert try_probe(check, on_jax).status == "pass"
    peer = next(on_jax.peers())
    peer.run_main(
        "import keras; dense = keras.layers.Dense; call = dense.call\n"
        "dense.call = lambda self, inputs, training=None: 1.01 * call(self, inputs)"
    )
    try:
        assert try_probe(check, on_jax).failure.cause == "keras.layers.Dense/peer-value"
    finally:
        peer.restart()
