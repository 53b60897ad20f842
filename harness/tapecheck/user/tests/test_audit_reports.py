"""Known defects and fast paths."""

import sys

import numpy as np
import pytest

import tapecheck
from tapecheck import UsageError
from tapecheck.core.defects import catalogue
from tapecheck.subject import environments

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
models = pytest.importorskip("tapecheck.user.tests.models")

pytestmark = pytest.mark.usefixtures("policy")
on_2_22 = pytest.mark.skipif(not tf.__version__.startswith("2.22."), reason="has other defects")

X = np.array([[0.3, -1.2, 0.8], [1.7, 0.5, -0.4]], "float32")


def gaussian_process():
    points = np.linspace(0, 5, 100, dtype="float32")
    kernel, noise = np.exp(-((points[:, None] - points) ** 2) / 2), tf.Variable(1e-4)
    return lambda: tf.linalg.logdet(kernel + noise * tf.eye(100))


def around(fn):
    return models.loss_of(models.convolutional(models.Applied(fn)))


def zoomed():
    zoom = np.float32([[0.4, 0, 0, 0, 0.4, 0, 0, 0]] * 4)
    return around(lambda x: keras.ops.image.affine_transform(x, zoom))


def checkpointed():
    return around(tf.recompute_grad(lambda x: tf.nn.dropout(x, 0.5)))


def checkpointed_layer():
    dropout = keras.layers.Dropout(0.5)
    return around(tf.recompute_grad(lambda x: dropout(x, training=True)))


def at_a_tie():
    w = tf.Variable(1.0)
    return lambda: tf.experimental.numpy.hypot(w, 1.0)


@on_2_22
@pytest.mark.parametrize(
    ("build", "op", "defect"),
    [
        (gaussian_process, "LogMatrixDeterminant", "tf-logdet-ill-conditioned"),
        (zoomed, "ImageProjectiveTransformV3", "tf-projective-transform-gradient"),
        (checkpointed, "recompute_grad", "tf-recompute-grad-random"),
        (checkpointed_layer, "recompute_grad", "tf-recompute-grad-random"),
        (at_a_tie, "hypot", "tf-hypot-tie"),
    ],
)
def test_a_known_defect_is_named(build, op, defect):
    report = tapecheck.audit(build())
    (finding,) = report.failures
    assert (finding.kind, finding.op) == ("wrong", op)
    assert finding.defect == defect
    assert [(x.id, x.fires) for x in report.defects] == [(defect, True)]
    assert catalogue()[defect].workaround[:30] in " ".join(str(report).split())


@on_2_22
def test_only_defects_of_this_steps_ops_and_operands_are_listed():
    sound = tapecheck.audit(models.loss_of(models.convolutional()))
    assert (sound.ok, sound.defects) == (True, [])
    assert "No known defect of tf==2.22" in str(sound)
    for_x = tapecheck.audit(lambda x: tf.math.xdivy(x, 2.0), X)
    assert (for_x.ok, [(x.id, x.fires) for x in for_x.defects]) == (
        True,
        [("tf-xdivy-zero", False)],
    )
    assert tapecheck.audit(lambda y: tf.math.xdivy(2.0, y), X).defects == []
    assert tapecheck.audit(tf.recompute_grad(tf.sin), X).defects == []


def test_a_defect_is_put_at_its_own_function_not_at_one_that_its_row_also_calls():
    live = pytest.importorskip("tapecheck.frameworks.jax.live").LIVE
    for op in ("eigh", "svd", "qr"):
        assert live.names_of(f"linalg.{op}") == {op}


OLD_CUMPROD = """#!{python}
import sys, tensorflow as tf
from tensorflow.python.framework.ops import _gradient_registry

def rule(op, g):
    sums = tf.cumsum(tf.math.cumprod(op.inputs[0]) * g, reverse=True)
    return tf.math.divide_no_nan(sums, op.inputs[0]), None

_gradient_registry._registry["Cumprod"]["type"] = rule
code, sys.argv = sys.argv[3], sys.argv[3:]
exec(code)
"""


@on_2_22
def test_another_release_is_tried_at_this_batchs_values(monkeypatch, tmp_path):
    """Here that release is this one, with the gradient rule that it had."""
    python = tmp_path / "python"
    python.write_text(OLD_CUMPROD.format(python=sys.executable))
    python.chmod(0o755)
    monkeypatch.setattr(environments, "interpreter", lambda subject: str(python))

    def loss(safe, zeroed):
        sound = tf.math.cumprod(safe)
        return sound + tf.math.cumprod(zeroed)  # here

    report = tapecheck.audit(loss, X[0], np.float32([2, 0, 3]), on="tf==2.20")
    (defect,) = report.defects
    assert (defect.id, defect.release, defect.fires) == ("tf-cumprod-zero", "tf==2.20", True)
    assert (defect.line, defect.mended_in) == (loss.__code__.co_firstlineno + 2, "2.22.0")
    assert (report.ok, report.findings) == (False, [])
    with pytest.raises(UsageError, match="this step's framework"):
        tapecheck.audit(tf.sin, X, on="jax==0.10")


def test_fast_paths_get_the_same_dropout_and_leave_the_policy_alone():
    model = models.dense(keras.layers.Dropout(0.5))
    loss = models.loss_of(model)
    report = tapecheck.audit(lambda: 1e-4 * loss(), paths=["xla", "cpu", "mixed_float16"])
    xla, cpu, mixed = report.paths
    assert (xla.status, cpu.status, len(xla.gaps)) == ("agrees", "agrees", 16)
    assert 1e-3 < max(gap.error for gap in mixed.gaps) < 0.5
    assert max(gap.underflow for gap in mixed.gaps) > 0
    assert model.layers[0].compute_dtype == "float32"


def test_a_path_that_disagrees_fails():
    @tf.custom_gradient
    def op(x):
        factor = 1.0 if tf.executing_eagerly() else 1.01
        return tf.sin(x), lambda g: factor * g * tf.cos(x)

    assert tapecheck.audit(op, X).ok
    for fn, paths in [(op, "function"), (tf.function(op), ())]:
        report = tapecheck.audit(fn, X, paths=paths)
        (path,) = report.paths
        assert (report.ok, path.status) == (False, "disagrees")
        assert path.gaps[0].error == pytest.approx(0.01, rel=1e-3)
