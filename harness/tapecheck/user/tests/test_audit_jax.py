import os
import subprocess
import sys

import numpy as np
import pytest

import tapecheck

jax = pytest.importorskip("jax")
jnp = jax.numpy

# One shape throughout, since each op is compiled for each shape.
W = np.array([[0.3, -1.2], [1.7, 0.5]], "float32")


def scaling(factor):
    op = jax.custom_vjp(lambda x: x)
    op.defvjp(lambda x: (x, None), lambda _, g: (g * factor,))
    return op


def recurrent(factor):
    @jax.jit
    def loss(params, xs):
        def cell(h, x):
            with jax.named_scope("cell"):
                h = scaling(factor)(jnp.tanh(h @ params["w"] + x))  # here
            return h, h

        return jnp.sum(jax.lax.scan(cell, xs[0], xs)[1][-1] * params["gain"])

    return loss, {"w": W, "gain": W}, np.stack([W, -W, W.T])


def test_a_fault_inside_a_compiled_scan_and_its_script(tmp_path):
    sound = tapecheck.audit(*recurrent(1.0), paths="jit")
    assert (sound.ok, [path.status for path in sound.paths]) == (True, ["agrees"])
    report = tapecheck.audit(*recurrent(1.01))
    (finding,) = report.findings
    assert (finding.layer, finding.file, finding.code[-6:]) == ("cell", __file__, "# here")
    assert (report["params['w']"].status, report["params['gain']"].status) == ("wrong", "right")
    report.save(tmp_path)
    done = subprocess.run([sys.executable, tmp_path / "audit-1.py"], capture_output=True, text=True)
    assert (done.returncode, "differences give" in done.stdout) == (1, True), done.stderr


SOUND = {
    "solve": lambda w: jnp.linalg.solve(w, W),
    "a scatter": lambda w: w.at[np.array([0, 0])].add(w),
    "cond and checkpoint": lambda w: jax.lax.cond(
        w[0, 0] > 0, jax.checkpoint(jnp.tanh), jnp.sin, w
    ),
    "dropout": lambda w: jax.nn.relu(w) * jax.random.bernoulli(jax.random.key(1), 0.9, w.shape),
    "a gradient penalty": jax.grad(lambda w: jnp.sum(jnp.tanh(w) * w)),
    "a branch in Python": lambda w: jnp.tanh(w) if w[0, 0] > 0 else w,
}


@pytest.mark.parametrize("case", SOUND)
def test_no_false_alarm(case):
    report = tapecheck.audit(lambda w: jnp.sum(SOUND[case](w) * W), W)
    assert (report.ok, report["w"].status) == (True, "right"), report


@pytest.mark.parametrize(
    ("fn", "status", "op"),
    [
        (jnp.floor, "none", "floor"),
        (jax.lax.stop_gradient, "stopped", "stop_gradient"),
        (lambda w: jnp.where(w > 0, jnp.sqrt(w), 0), "nonfinite", "sqrt"),
        (lambda w: W, "none", ""),
        (lambda w: scaling(1.01)(w) if w[0, 0] > 0 else w, "wrong", ""),
    ],
)
def test_where_a_gradient_is_lost(fn, status, op):
    report = tapecheck.audit(lambda w: jnp.sum(jnp.tanh(fn(w))), W)
    assert (report["w"].status, [finding.op for finding in report.findings]) == (status, [op])


def test_a_known_defect_that_fires_and_one_that_could():
    def exposure(y):
        report = tapecheck.audit(lambda y: jnp.sum(jax.scipy.special.xlogy(y, y)), y)
        return {defect.id: defect.fires for defect in report.defects}.get("jax-xlogy-zero")

    if not jax.__version__.startswith("0.10."):
        pytest.skip("other releases have other defects")
    assert (exposure(np.abs(W)), exposure(np.maximum(W, 0))) == (False, True)


KERAS = """
import keras, numpy as np, pytest, tapecheck
from tapecheck.user.tests import models

class Cut(keras.layers.Layer):
    def build(self, shape):
        self.w = self.add_weight(shape=(), initializer="ones", name="w")

    def call(self, x):
        return x * keras.ops.stop_gradient(self.w)

with pytest.raises(tapecheck.WrongGradient) as error:
    tapecheck.check_gradient(Cut(name="cut"), np.float32([1, 2]), examples=0)
assert error.value.mismatch.name == "cut/w"

stack = [keras.layers.Dense(4, name="first"), keras.layers.BatchNormalization(), models.bad(1.01)]
model = keras.Sequential([keras.Input([4]), *stack, keras.layers.Dense(4)], name="net")
before = [v.numpy() for v in model.variables]
report = tapecheck.audit(lambda: model(np.eye(4, dtype="float32"), training=True))
assert [finding.layers for finding in report.findings] == [["net/bad"]], report
assert [weight.status for weight in report.weights] == ["wrong"] * 4 + ["right"] * 2, report
assert all(np.array_equal(v, old) for v, old in zip(model.variables, before))
"""


def test_keras_on_its_jax_back_end():
    pytest.importorskip("keras")
    script = "import sys; sys.modules['tensorflow'] = None" + KERAS
    environment = {**os.environ, "KERAS_BACKEND": "jax"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
