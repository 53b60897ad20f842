"""`check_gradient` on models: it locates, keeps to its time, and claims only what it checked."""

import numpy as np
import pytest

import tapecheck
from tapecheck import Undecided, UndecidedWarning, WrongGradient
from tapecheck.live import clock

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
models = pytest.importorskip("tapecheck.user.tests.models")

pytestmark = pytest.mark.usefixtures("policy")

X = np.array([[0.3, -1.2, 0.8], [1.7, 0.5, -0.4]], "float32")


def caught(fn, *args):
    with pytest.raises(WrongGradient) as error:
        tapecheck.check_gradient(fn, *args, examples=0)
    return error.value.mismatch


def test_many_weights_cost_a_few_runs_and_progress_is_shown(monkeypatch, capsys):
    monkeypatch.setattr(clock, "_QUIET", 0)
    stack = [keras.layers.Dense(3, "relu", bias_initializer="ones") for _ in range(20)]
    loss = models.loss_of(keras.Sequential([keras.Input([3]), *stack]))
    report = tapecheck.check_gradient(lambda: [print("run"), loss()], examples=0)
    assert (report.status, len(report.names)) == ("pass", 40)
    printed = capsys.readouterr()
    assert 0 < printed.out.count("run") < 10
    assert "tapecheck: recording the step" in printed.err


def test_when_time_runs_out_it_says_so():
    with pytest.raises(Undecided, match="the time ran out"):
        tapecheck.check_gradient(tf.sin, X, time=1e-9)


def test_a_fault_in_the_middle_is_put_at_its_layer():
    model = models.dense(models.bad(1.01))
    mismatch = caught(model, models.batch(model))
    assert (mismatch.layer, mismatch.file) == ("net/bad", models.__file__)
    assert "net/bad" in str(mismatch)
    assert "kernel" not in str(mismatch)


def test_half_precision_hides_no_fault(policy):
    policy("mixed_bfloat16")
    assert caught(models.loss_of(models.dense(models.bad(1.25)))).layer == "net/bad"
    assert tapecheck.check_gradient(models.loss_of(models.dense()), examples=0).status == "pass"


def test_underflow_is_told_from_a_cut(policy):
    policy("mixed_float16")
    loss = models.loss_of(models.dense())
    assert "Scale the loss" in caught(lambda: 1e-8 * loss()).hint


def test_a_variable_that_only_stop_gradient_reads_is_checked():
    w = tf.Variable(2.0, name="w")
    mismatch = caught(lambda x: x * tf.stop_gradient(w), X)
    assert (mismatch.name, mismatch.op) == ("w", "StopGradient")


def test_a_sparse_argument_is_checked():
    sparse = tf.sparse.from_dense(X * (X > 0))
    assert tapecheck.check_gradient(lambda s: tf.sparse.to_dense(s) ** 2, sparse).names == ["s"]
    assert caught(lambda s, x: x * tf.stop_gradient(tf.sparse.to_dense(s)), sparse, X).name == "s"


def test_a_weight_that_the_function_overwrites():
    layer = keras.layers.SpectralNormalization(keras.layers.Dense(3))
    layer.build(X.shape)
    with pytest.warns(UndecidedWarning, match="overwrites this variable"):
        tapecheck.check_gradient(lambda x: layer(x, training=True), X, examples=0)
    report = tapecheck.audit(lambda: layer(X, training=True))
    assert (report.ok, [finding.kind for finding in report.findings]) == (True, ["overwritten"])


def test_a_resolution_is_not_claimed_for_each_entry():
    words = "not of each entry"
    assert words in str(tapecheck.check_gradient(tf.sin, np.tile(X, 9), examples=0))
    assert words not in str(tapecheck.check_gradient(tf.sin, X, examples=0))


def test_a_nan_and_a_random_backward_pass_are_put_at_their_ops():
    loss = keras.losses.BinaryFocalCrossentropy(gamma=0.5, from_logits=True)
    mismatch = caught(lambda x: loss(np.float32([1, 0]), x), np.float32([18, 0.5]))
    assert (mismatch.kind, mismatch.op) == ("nonfinite", "Pow")
    assert "`where`" not in str(mismatch)
    dropout = keras.layers.Dropout(0.5)
    mismatch = caught(tf.recompute_grad(lambda x: dropout(x, training=True)), np.tile(X, 9))
    assert mismatch.op == "recompute_grad"
    assert "new random numbers" in str(mismatch)
