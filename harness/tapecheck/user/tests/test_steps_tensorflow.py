"""`audit` judges the gradient that a TensorFlow step applies."""

import tracemalloc

import numpy as np
import pytest

import tapecheck
from tapecheck.user.tests.apart import run_apart

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")

X = np.random.default_rng(0).normal(size=(6, 3)).astype("float32")
Y = X[:, :1] * 2


def scaled(factor):
    @tf.custom_gradient
    def rescale(x):
        return tf.identity(x), lambda g: g * factor

    return rescale


def small(*middle, **options):
    keras.utils.set_random_seed(0)
    first = keras.layers.Dense(4, "tanh", name="first", **options)
    return keras.Sequential([keras.Input([3]), first, *middle, keras.layers.Dense(1, name="last")])


def training(model, loss, compile=lambda fn: fn):
    optimizer = keras.optimizers.Adam()

    @compile
    def step(x, y):
        with tf.GradientTape() as tape:
            value = loss(x, y)
        weights = model.trainable_variables
        gradients, _ = tf.clip_by_global_norm(tape.gradient(value, weights), 0.1)
        optimizer.apply_gradients(zip(gradients, weights, strict=True))
        return value

    return step


def squared(model):
    return lambda x, y: tf.reduce_mean((model(x, training=True) - y) ** 2)


def statuses(report):
    return [weight.status for weight in report.weights]


@pytest.mark.parametrize("options", [None, {}, {"jit_compile": True}])
@pytest.mark.parametrize("factor", [1.0, -3.0])
def test_a_whole_step(factor, options):
    model = small(keras.layers.Dropout(0.3), keras.layers.Lambda(scaled(factor)))
    compile = (lambda fn: fn) if options is None else tf.function(**options)
    report = tapecheck.audit(training(model, squared(model), compile), X, Y)
    assert statuses(report) == ["right" if factor == 1 else "wrong"] * 2 + ["right"] * 2, report
    assert [x.op for x in report.failures] == ["the custom gradient rescale"] * (factor != 1)


def test_kinks_that_cancel_behind_a_layer_of_zeros():
    y = tf.constant([1.0, 0, 1])

    def entropy(z):
        return tf.reduce_sum(tf.maximum(z, 0) - z * y + tf.math.log1p(tf.exp(-tf.abs(z))))

    (finding,) = tapecheck.audit(entropy, tf.zeros(3)).failures
    assert "kink" in finding.detail
    assert "tf.maximum" in finding.code
    with pytest.raises(tapecheck.WrongGradient):
        tapecheck.check_gradient(lambda zs: entropy(sum(zs)), [tf.zeros(3) for _ in range(33)])
    sound = tf.nn.sigmoid_cross_entropy_with_logits
    assert tapecheck.audit(lambda z: tf.reduce_sum(sound(y, z)), tf.zeros(3)).ok


def test_an_entry_dropped_beside_a_large_one():
    report = tapecheck.audit(lambda w: tf.reduce_sum(scaled([1, 0])(w)), tf.constant([1e4, 1]))
    assert statuses(report) == ["wrong"]


def test_a_penalty_computed_before_the_tape_opens():
    model = small(kernel_regularizer="l2")

    def step(x, y):
        penalty = sum(model.losses)
        training(model, lambda x, y: squared(model)(x, y) + penalty)(x, y)

    report = tapecheck.audit(step, X, Y)
    assert statuses(report) == ["wrong", "right", "right", "right"], report
    assert "penalty = " in report.failures[0].code


@pytest.mark.parametrize("factor", [1.0, 2.0])
def test_a_rule_that_only_the_inner_tape_uses(factor):
    model = small()

    def penalty(x, y):
        with tf.GradientTape() as inner:
            inner.watch(x)
            u = model(scaled(factor)(x))
        return tf.reduce_mean((inner.gradient(u, x) - y) ** 2) + tf.reduce_mean(u)

    for fn in (lambda: penalty(tf.constant(X), Y), training(model, penalty)):
        report = tapecheck.audit(fn, *([] if fn.__name__ == "<lambda>" else [X, Y]))
        assert [x.op for x in report.failures] == ["the custom gradient rescale"] * (factor != 1)


def test_a_path_out_of_sight_that_has_no_slope():
    model = small()

    def adversarial(x, y):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = squared(model)(x, y)
        training(model, squared(model))(x + 0.1 * tf.sign(tape.gradient(loss, x)), y)

    assert tapecheck.audit(adversarial, X, Y).ok


def test_a_trip_through_numpy_behind_random_numbers():
    def loss(w):
        noisy = w * tf.random.normal(w.shape)
        return tf.reduce_sum(noisy + noisy.numpy())

    assert [finding.kind for finding in tapecheck.audit(loss, X).failures] == ["hidden"]


def test_a_gradient_of_zero_has_no_digits_to_lose():
    norm = keras.layers.BatchNormalization
    model = small(norm(), keras.layers.Dense(4, use_bias=False), norm())
    weight = model.weights[0]

    def loss():
        cancelled = tf.reduce_sum((weight + 1e-5) - weight)
        return tf.reduce_sum(tf.sin(model(X, training=True))) + cancelled

    assert tapecheck.audit(loss).ok


def test_two_networks_that_take_turns():
    maker, critic = small(keras.layers.Dense(3)), small()
    steps = [
        training(critic, lambda x, y: tf.reduce_mean(critic(x) - critic(x * maker(x)))),
        training(maker, lambda x, y: tf.reduce_mean(critic(x * maker(x)) ** 2)),
    ]
    report = tapecheck.audit(tf.function(lambda x, y: [step(x, y) for step in steps]), X, Y)
    assert report.ok, report
    assert len(report.weights) == 10


def test_only_the_first_of_a_pair_is_the_loss():
    body, head = tf.Variable([1.0, 2], name="body"), tf.Variable([0.0, 0], name="head")
    report = tapecheck.audit(lambda: (tf.reduce_sum(body**2), {"value": tf.norm(head)}))
    assert {x.name: x.status for x in report.weights} == {"body": "right", "head": "none"}
    assert "has_aux" in str(report)
    assert tapecheck.audit(lambda: (tf.reduce_sum(body + head), {"norm": tf.norm(head)})).ok


class Repeats(keras.layers.Layer):
    def call(self, x):
        rows = tf.TensorArray(x.dtype, 4).unstack(tf.transpose(x))
        return tf.transpose(tf.ensure_shape(rows.gather([0, 0, 2]), [3, x.shape[0]]))


def test_defects_that_fire_only_as_fit_compiles():
    model = small(Repeats())
    model.compile("sgd", "mse", jit_compile=False)
    report = tapecheck.audit(model, X, Y)
    assert statuses(report)[:2] == ["wrong"] * 2, report
    assert any(defect.fires for defect in report.defects), report
    model.compile("sgd", "mse", run_eagerly=True)
    assert tapecheck.audit(model, X, Y).ok

    @tf.function(jit_compile=True)
    def standardised(image):
        return tf.reduce_sum(tf.image.per_image_standardization(image) * X[:2, :2, None])

    report = tapecheck.audit(standardised, tf.ones([2, 2, 1]))
    assert any(defect.fires for defect in report.defects), report


def test_a_mean_of_more_entries_than_float16_can_count(policy):
    policy("mixed_float16")
    layers = [keras.layers.Dense(1), keras.layers.Lambda(lambda x: tf.reduce_mean(x, [1, 2]))]
    model = keras.Sequential([keras.Input([256, 256, 1]), *layers])
    x = np.full((1, 256, 256, 1), 0.1, "float32")
    (finding,) = tapecheck.audit(lambda: tf.cast(model(x), "float32") * 256).failures
    assert (finding.kind, finding.op) == ("wrong", "Mean")
    assert "Scale the loss" not in finding.fix


def test_a_variable_that_keras_does_not_track():
    class Gain(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.gain = tf.Variable(2.0, name="gain")

        def call(self, x):
            return x * self.gain

    model = small(Gain())
    model.compile("sgd", "mse")
    for report in (tapecheck.audit(model, X, Y), tapecheck.audit(lambda: squared(model)(X, Y))):
        (finding,) = report.failures
        assert finding.weights == ["gain"]
        assert "`fit`" in finding.detail
    assert tapecheck.why_none(lambda: model(X))["gain"].cause == "not tracked by its layer"


def test_a_sampler_is_right_on_average():
    for sample in (
        lambda a: tf.random.stateless_gamma([5, 2], [1, 2], a),
        lambda a: tf.random.gamma([5], a),
    ):
        report = tapecheck.audit(lambda a, f=sample: tf.reduce_sum(f(a)), tf.constant([0.7, 3.0]))
        assert report.ok, report
        assert [finding.kind for finding in report.findings] == ["deliberate"]


def test_a_defect_that_needs_an_option_is_named_only_with_it():
    table = tf.constant(X)
    lookup = tf.nn.embedding_lookup
    assert not tapecheck.audit(lambda t: tf.reduce_sum(lookup(t, [0, 2])), table).defects
    assert tapecheck.audit(lambda t: tf.reduce_sum(lookup(t, [0, 2], 1.0)), table).defects


def test_nan_in_masked_steps_is_the_batchs():
    x = np.stack([X, X]).copy()
    x[0, 4:] = np.nan
    gru, mask = keras.layers.GRU(2), tf.constant(np.isfinite(x).all(-1))
    gru.build(x.shape)
    (finding,) = tapecheck.audit(lambda: tf.reduce_sum(gru(x, mask=mask))).failures
    assert "The batch" in finding.detail


def test_a_backward_pass_that_raises_only_when_traced():
    @tf.custom_gradient
    def logged(x):
        return tf.identity(x), lambda g: g * float(np.isfinite(g).all())

    model = small(keras.layers.Lambda(logged, output_shape=(4,)))
    for compile in (tf.function, tf.function(jit_compile=True)):
        step = training(model, lambda x, y: 1 / squared(model)(x, y), compile)
        report = tapecheck.audit(step, X, Y)
        assert [finding.kind for finding in report.failures] == ["raises"], report
        assert not any(defect.fires for defect in report.defects)


def test_an_op_that_is_wrong_only_when_traced():
    @tf.custom_gradient
    def fickle(x):
        return tf.identity(x), lambda g: g if tf.executing_eagerly() else 2 * g

    model = small(keras.layers.Lambda(fickle))
    (finding,) = tapecheck.audit(training(model, squared(model), tf.function), X, Y).failures
    assert (finding.kind, finding.op) == ("disagrees", "the custom gradient fickle")


def test_why_none_sees_what_a_trace_loses():
    w = tf.Variable(0.5, name="w")

    @tf.function
    def looped():
        loss = 0.0
        for x in tf.data.Dataset.from_tensor_slices([1.0, 2.0, 3.0]):
            loss += (w * x) ** 2
        return loss

    assert "loop over a dataset" in tapecheck.why_none(looped)["w"].detail

    @tf.function
    def both(x):
        hidden = x * 2
        return hidden**2, hidden

    with tapecheck.GradientTape() as tape:
        y, hidden = both(w)
    assert tape.gradient(y, hidden) is None
    (cause,) = tape.why_none(y, hidden)
    assert "hides the path" in cause.detail


def test_an_embedding_costs_the_rows_that_are_read():
    table = tf.Variable(tf.ones([2**22, 8]), name="table")
    tracemalloc.start()
    try:
        report = tapecheck.audit(lambda: tf.reduce_sum(tf.gather(table, [3, 3, 9]) ** 2))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert statuses(report) == ["right"]
    assert report.weights[0].size == pytest.approx(np.sqrt(8 * (16 + 4)))
    assert peak < 2**22 * 8 * 4


@pytest.mark.parametrize(("shares", "is_right"), [((2 / 6, 4 / 6), True), ((0.5, 0.5), False)])
def test_accumulation_against_the_plain_loss(shares, is_right):
    model, optimizer = small(), keras.optimizers.SGD()
    weights = model.trainable_variables

    def step(x, y):
        total = [0] * len(weights)
        for part, share in zip((slice(2), slice(2, 6)), shares, strict=True):
            with tf.GradientTape() as tape:
                loss = squared(model)(x[part], y[part])
            total = [
                a + share * g for a, g in zip(total, tape.gradient(loss, weights), strict=True)
            ]
        optimizer.apply(total, weights)

    assert tapecheck.audit(step, X, Y).ok
    assert tapecheck.audit(step, X, Y, against=squared(model)).ok == is_right


@pytest.mark.slow
def test_mirrored_on_two_logical_devices():
    run_apart("mirrored")


def normalised(x):
    variance = tf.maximum(0.0, tf.reduce_mean(x**2) - tf.reduce_mean(x) ** 2)
    return (x - tf.reduce_mean(x)) * tf.math.rsqrt(variance + 1e-6)


@tf.custom_gradient
def normalised_by_hand(x):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = normalised(x)
    return y, lambda g: tape.gradient(y, x, g)


@pytest.mark.parametrize("block", [tf.recompute_grad(normalised), normalised_by_hand])
def test_a_variance_that_cancels_inside_a_function_with_its_own_gradient(block):
    def loss(x):
        return tf.reduce_sum(block(x) * [0.0, 1, 4, 9])

    (finding,) = tapecheck.audit(loss, tf.constant([3000.1, 2999.9, 3000.6, 3000.1])).failures
    assert "cancel" in finding.detail
    assert "variance = " in finding.code
    assert tapecheck.audit(loss, tf.constant([3, 3.5, 2.25, 4])).ok


def test_one_distance_that_cancels_among_many():
    points = np.random.default_rng(0).normal(size=(100, 3)).astype("float32") * 30
    others = tf.constant(np.roll(points, 1, 0))

    def dot(a, b):
        return tf.reduce_sum(tf.multiply(a, b), 1)

    def loss(x):
        squares = dot(x, x) + dot(others, others) - 2 * dot(x, others)
        return tf.reduce_sum(tf.math.log(tf.maximum(squares, 1e-4)))

    assert tapecheck.audit(loss, tf.constant(points)).ok
    failures = []
    for nearness in (0.7, 0.9, 1.1, 1.3, 1.5):  # How much is lost depends on the machine.
        points[7] = others[7].numpy() + np.float32([0.011, 0.007, -0.006]) * nearness
        failures += tapecheck.audit(loss, tf.constant(points)).failures
    assert {finding.code.split()[0] for finding in failures} == {"squares"}


@pytest.mark.parametrize("wrong", ["all by 1%", "one entry", "transposed"])
def test_a_linear_op_whose_rule_is_wrong(wrong, monkeypatch):
    from tensorflow.python.framework.ops import _gradient_registry

    entry = _gradient_registry._registry["MatMul"]
    true, w = entry["type"], np.random.default_rng(0).normal(size=(40, 40)).astype("float32")
    spoil = {
        "all by 1%": lambda g: g * 1.01,
        "one entry": lambda g: tf.tensor_scatter_nd_update(g, [[3, 5]], [g[3, 5] * 1.1]),
        "transposed": tf.transpose,
    }[wrong]
    monkeypatch.setitem(entry, "type", lambda op, g: [spoil(true(op, g)[0]), None])
    report = tapecheck.audit(lambda x: tf.reduce_sum(tf.sin(tf.matmul(x, w))), tf.constant(w.T))
    assert [finding.op for finding in report.failures] == ["MatMul"]


def test_a_kink_nearby_does_not_excuse_a_compiled_gradient():
    @tf.custom_gradient
    def miscompiled(x):
        return tf.identity(x), lambda g: g if tf.executing_eagerly() else g * 1.2

    w = tf.Variable(np.linspace(0.3, 1.3, 40, dtype="float32"))
    edge = w[:1].numpy() * (1 - 1e-6)
    loss = tf.function(lambda: tf.reduce_sum(miscompiled(w)) + 2 * tf.nn.relu(w[:1] - edge)[0])
    assert [finding.kind for finding in tapecheck.audit(loss).failures] == ["disagrees"]
