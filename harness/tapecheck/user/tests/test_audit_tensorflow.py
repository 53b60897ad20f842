"""Whether each gradient is right, and whether each weight gets one."""

import random
import runpy

import numpy as np
import pytest

import tapecheck
from tapecheck import UsageError

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
models = pytest.importorskip("tapecheck.user.tests.models")
layers = keras.layers

pytestmark = pytest.mark.usefixtures("policy")

X = np.array([[0.3, -1.2, 0.8], [1.7, 0.5, -0.4]], "float32")


def audit_of(fn, value=X, **options):
    w = tf.Variable(value, name="w")
    return tapecheck.audit(lambda: tf.reduce_sum(tf.sin(fn(w))), **options)


def only_failure(report):
    assert not report.ok
    (finding,) = report.failures
    return finding


def status_of(script, tmp_path):
    (tmp_path / "script.py").write_text(script)
    with pytest.raises(SystemExit) as ended:
        runpy.run_path(str(tmp_path / "script.py"))
    return ended.value.code


@pytest.mark.parametrize(
    ("name", "factor"), [("float32", 1.01), ("mixed_bfloat16", 1.1), ("mixed_float16", 1.1)]
)
def test_a_fault_is_put_at_its_layer_and_a_sound_model_passes(name, factor, policy, tmp_path):
    policy(name)
    sound = tapecheck.audit(models.loss_of(models.convolutional()))
    assert (sound.ok, {weight.status for weight in sound.weights}) == (True, {"right"})
    report = tapecheck.audit(models.loss_of(models.convolutional(models.bad(factor))))
    finding = only_failure(report)
    assert (finding.kind, finding.layer, finding.file) == ("wrong", "net/bad", models.__file__)
    assert finding.code.endswith("# applied")
    assert {name.split("/")[1] for name in finding.weights} == {"conv", "norm"}
    assert (report["net/conv/kernel"].status, report["net/head/bias"].status) == ("wrong", "right")
    assert status_of(finding.script, tmp_path) == 1
    assert len(str(report).splitlines()) < 24


def test_a_fault_in_the_frameworks_own_rule_and_its_script(monkeypatch, tmp_path):
    from tensorflow.python.framework.ops import _gradient_registry

    with monkeypatch.context() as patch:
        rule = lambda op, g: 1.01 * g * (1 - op.outputs[0] ** 2)  # noqa: E731
        patch.setitem(_gradient_registry._registry["Tanh"], "type", rule)
        finding = only_failure(tapecheck.audit(models.loss_of(models.dense())))
        assert (finding.op, len(finding.layers)) == ("Tanh", 7)
        assert status_of(finding.script, tmp_path) == 1
    assert status_of(finding.script, tmp_path) == 0


def test_nothing_is_changed():
    model = models.convolutional()
    optimiser = keras.optimizers.Adam()
    optimiser.build(model.trainable_variables)
    loss = models.loss_of(model)

    def step():
        with tf.GradientTape() as tape:
            value = loss() + tf.random.normal([]) + tf.random.uniform([], seed=3)
        optimiser.apply(tape.gradient(value, model.trainable_variables))
        return value + np.random.rand() + random.random()

    def draws(between):
        keras.utils.set_random_seed(1)
        between()
        drawn = [tf.random.normal([]), tf.random.uniform([], seed=3), np.random.rand()]
        return [*map(float, drawn), random.random()]

    variables = [*model.variables, *optimiser.variables]
    before = [v.numpy() for v in variables]
    assert draws(lambda: tapecheck.audit(step)) == draws(lambda: None)
    assert all(np.array_equal(v, old) for v, old in zip(variables, before, strict=True))
    assert not tf.config.functions_run_eagerly()


def gradient_penalty(w):
    x = tf.constant(X)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.silu(tf.nn.leaky_relu(x * w) @ tf.transpose(w))
    return (tf.norm(tape.gradient(y, x), axis=1) - 1) ** 2


def in_numpy(factor):
    @tf.custom_gradient
    def sine(x):
        return tf.constant(np.sin(x.numpy())), lambda g: factor * g * tf.cos(x)

    return sine


def traced_loop(w):
    for _ in tf.range(3):
        w = tf.sin(w) if tf.reduce_sum(w) > 0 else tf.cos(w)
    return w


def by_a_closure(x):
    y = tf.exp(x)
    return y, lambda g: g * y


SPD = np.array([[2.0, 0.5], [0.5, 1.0]], "float32")
CONCRETE = tf.function(lambda x: tf.tanh(x)).get_concrete_function(tf.TensorSpec([2, 3]))
TIES = np.array([[0, 0, 1], [0, 2, 2]], "float32")

SOUND = {
    "a gradient penalty": (gradient_penalty,),
    "a traced loop": (tf.function(traced_loop),),
    "a concrete function": (lambda w: CONCRETE(w * 1),),
    "a custom gradient": (tf.custom_gradient(by_a_closure),),
    "a custom gradient around NumPy": (in_numpy(1.0),),
    "py_function": (lambda w: tf.py_function(tf.tanh, [w], tf.float32),),
    "a checkpoint": (lambda w: tf.recompute_grad(lambda x: tf.nn.relu(x * w))(w + 1),),
    "stateful dropout": (lambda w: w + tf.nn.dropout(w, 0.5),),
    "rows of a table": (lambda w: tf.nn.embedding_lookup(w, [1, 1, 0]),),
    "kinks": (lambda w: tf.abs(w) + tf.nn.relu(w) + tf.reduce_max(w) + tf.sign(w), TIES),
    "pooled ties": (lambda w: tf.nn.max_pool1d(w[..., None], 2, 1, "SAME"), TIES),
    "a mask of infinities": (lambda w: tf.nn.softmax(w + np.float32([0, -np.inf, 0])),),
    "a mask of large numbers": (lambda w: tf.nn.softmax(w + np.float32([0, -1e9, 0])),),
    "saturated": (lambda w: w + tf.tanh(30 * w) + tf.sigmoid(-200 * w),),
    "tiny and huge": (tf.math.log, np.float32([1e-12, 1, 1e12])),
    "symmetric": (lambda w: tf.linalg.cholesky(w) + tf.linalg.eigh(w)[1] ** 2, SPD),
    "complex": (lambda w: tf.abs(tf.signal.fft(tf.complex(w, w * w))),),
    "float32 inside the kernel": (lambda w: tf.image.resize(w[..., None], [3, 5]),),
    "no float64 kernel": (lambda w: tf.nn.lrn(w[None, None]),),
    "ragged": (lambda w: tf.reduce_mean(tf.RaggedTensor.from_row_lengths(w[0], [1, 2]), 1),),
    "a logged number": (lambda w: [float(w[0, 0]), w][1],),
}


@pytest.mark.parametrize("case", SOUND)
def test_no_false_alarm(case):
    report = audit_of(*SOUND[case])
    assert (report.ok, report["w"].status) == (True, "right"), report


def test_masked_recurrence_and_attention():
    tokens = keras.Input([4], dtype="int32")
    x = layers.Embedding(9, 4, mask_zero=True)(tokens)
    x = layers.MultiHeadAttention(2, 2, dropout=0.2)(x, x, use_causal_mask=True)
    model = keras.Model(tokens, layers.LSTM(3, dropout=0.2)(x))
    report = tapecheck.audit(models.loss_of(model, np.int32([[1, 2, 3, 0], [4, 5, 6, 8]] * 2)))
    assert report.ok, report
    assert len(report.weights) == len(model.trainable_weights)


def with_gradient(forward, backward):
    return tf.custom_gradient(lambda x: (forward(x), lambda g: backward(g, x)))


WRONG = {
    "around NumPy": ("wrong", in_numpy(1.01)),
    "in a traced function": ("wrong", tf.function(models.scaling(1.01), autograph=False)),
    "in one entry": ("wrong", models.scaling(np.float32([[1, 1, 1], [1, 1.01, 1]]))),
    "beside a far larger entry": (
        "wrong",
        models.scaling(np.float32([1, 0])),
        np.float32([1e4, 1]),
    ),
    "beside a far larger slope": (
        "wrong",
        with_gradient(tf.math.log, lambda g, x: g / x * np.float32([1, 1.5])),
        np.float32([1e-6, 1]),
    ),
    "in one entry of many": (
        "wrong",
        models.scaling(np.float32(1 + 0.05 * (np.arange(10**5) == 777))),
        np.linspace(-1, 1, 10**5, dtype="float32"),
    ),
    "behind a dead unit": ("wrong", lambda w: w + tf.nn.relu(models.scaling(2.0)(w) - 9)),
    "beside kinks": ("wrong", with_gradient(tf.abs, lambda g, x: 1.01 * g * tf.sign(x)), TIES),
    "at a kink": ("wrong", with_gradient(tf.abs, lambda g, x: g * tf.where(x == 0, 3.0, 1)), TIES),
    "the shape": ("wrong", with_gradient(tf.sin, lambda g, x: g[0])),
    "None for a slope": ("wrong", with_gradient(tf.sin, lambda g, x: None)),
    "no registered gradient": ("raises", lambda w: tf.unique(w[0])[0]),
    "numpy_function": ("hidden", lambda w: w + tf.numpy_function(np.sin, [w], tf.float32)),
    "a branch through NumPy": ("hidden", lambda w: w + np.sin(w.numpy())),
    "a Python float": ("hidden", lambda w: w / float(tf.norm(w))),
}


@pytest.mark.parametrize("case", WRONG)
def test_each_kind_of_fault(case):
    kind, *arguments = WRONG[case]
    report = audit_of(*arguments)
    assert (only_failure(report).kind, report["w"].status) == (kind, "wrong"), report


@pytest.mark.parametrize(
    ("fn", "status", "op", "words"),
    [
        (lambda w: tf.round(w), "none", "Round", "no slope"),
        (lambda w: tf.cast(w > 0, tf.float32), "none", "Greater", "no float"),
        (lambda w: tf.constant(w.numpy()), "none", "", "no op connects"),
        (lambda w: tf.where(w > 0, w**0.5, 0), "nonfinite", "Pow", "0 times infinity"),
        (lambda w: tf.sqrt(w - w), "nonfinite", "Sqrt", "where that is 0"),
        (lambda w: tf.exp(2 * tf.math.log(w)), "nonfinite", "Log", "forward pass"),
        (lambda w: tf.nn.relu(w - 9), "zero", "Relu", "all zeros"),
        (lambda w: tf.stop_gradient(w), "stopped", "StopGradient", "No gradient passes"),
    ],
)
def test_where_a_gradient_is_lost(fn, status, op, words):
    report = audit_of(fn)
    (finding,) = report.findings
    assert (report["w"].status, finding.op, finding.weights) == (status, op, ["w"]), report
    assert words in finding.detail
    assert finding.file == __file__
    assert report.ok == (status in ("zero", "stopped"))


def test_underflow_is_told_from_a_cut(policy):
    policy("mixed_float16")
    loss = models.loss_of(models.dense())
    report = tapecheck.audit(lambda: 1e-8 * loss())
    assert report["net/dense0/kernel"].status == "underflow"
    assert "Scale the loss" in only_failure(report).fix


class Forgetful(tf.Module):
    def __init__(self):
        super().__init__(name="forgetful")
        self.used, self.spare = tf.Variable(X), tf.Variable(X)

    def loss(self):
        return tf.reduce_sum(models.scaling(-1.0)(self.used) ** 2)


def test_a_module_with_a_weight_that_it_forgets_and_what_ignore_declares():
    module = Forgetful()
    report = tapecheck.audit(lambda: module.loss())
    assert {w.name: w.status for w in report.weights} == {
        "module.used": "wrong",
        "module.spare": "none",
    }
    assert report.failures[0].layer == "forgetful"
    declared = tapecheck.audit(lambda: module.loss(), ignore=["module.spare", "<lambda>"])
    assert (declared.ok, [finding.kind for finding in declared.findings]) == (True, ["deliberate"])


def test_a_straight_through_estimator_is_listed():
    for fn in (tf.grad_pass_through(tf.round), lambda w: w + tf.stop_gradient(tf.round(w) - w)):
        report = audit_of(lambda w, fn=fn: fn(w * 1))
        assert (report.ok, [finding.kind for finding in report.findings]) == (True, ["deliberate"])


def test_labels_and_masks_need_no_gradient():
    w = tf.Variable(X)
    report = tapecheck.audit(lambda x, mask: tf.where(mask > 0, x * w, 0), X, X)
    assert (report.ok, report["x"].status, report["mask"].status) == (True, "right", "unused")


def test_when_time_runs_out_nothing_passes():
    report = tapecheck.audit(models.loss_of(models.dense()), time=1e-9)
    assert (report.ok, report.verdict, len(report.undecided)) == (False, "UNDECIDED", 16)
    assert "the time ran out" in str(report)


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        ((tf.constant(1.0),), {}, "takes a function"),
        ((lambda: tf.constant(1.0),), {}, "nothing to differentiate by"),
        ((lambda x: float(x[0, 0]), X), {}, "returns no real"),
        ((lambda: tf.Variable(1.0) * 2,), {}, "build the model outside"),
        ((tf.sin, X), {"time": 0}, "time must be"),
        ((tf.sin, X), {"ignore": "z"}, "no weight, layer or custom gradient"),
        ((tf.sin, X), {"paths": "jit"}, "use function, xla"),
        ((tf.sin, X), {"paths": "float32"}, "is in such floats"),
    ],
)
def test_bad_usage(args, options, message):
    with pytest.raises(UsageError, match=message):
        tapecheck.audit(*args, **options)
