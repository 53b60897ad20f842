"""A comment that ends a line, such as `# here`, marks the place that must be named."""

import sys

import numpy as np
import pytest

import tapecheck
from tapecheck import UsageError

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")

X = np.array([[0.3, -1.2], [1.7, 0.5]], "float32")


def assert_cause(found, cause, rule):
    assert (found.cause, found.rule) == (cause, rule)
    assert found.file == __file__
    assert found.code.endswith("# here"), found


def never_watched(tape, x, v):
    return x * x, x  # here


def not_automatic(tape, x, v):
    return x * v, v  # here


def late(tape, x, v):
    y = x * x  # here
    tape.watch(x)
    return y + 1, x


def frozen(tape, x, v):
    n = tf.Variable(3.0, trainable=False)
    y = v * tf.sin(n)  # here
    return y + 1, n


def paused(tape, x, v):
    with tape.stop_recording():
        y = v * v  # here
    return y + 1, v


def reset(tape, x, v):
    y = v * v
    tape.reset()  # here
    return y + 1, v


def integer_source(tape, x, v):
    n = tf.Variable(3)
    return tf.cast(n, "float32"), n  # here


def integer_target(tape, x, v):
    return tf.argmax([v, x]), v  # here


def comparison(tape, x, v):
    mask = v > 0  # here
    return tf.where(mask, x, 0.0), v


def stopped(tape, x, v):
    y = tf.stop_gradient(v)  # here
    return y * tf.ones_like(v), v


def floored(tape, x, v):
    return tf.floor(v), v  # here


def python_float(tape, x, v):
    number = float(v * v)
    return x * number, v  # here


def assigned(tape, x, v):
    other = tf.Variable(0.0)
    other.assign_add(v)  # here
    return other * other, v


def initial_value(tape, x, v):
    other = tf.Variable(v * 2)  # here
    return other * other, v


def dead_end(tape, x, v):
    _ = tf.sin(v * 2)  # here
    return x * 2, v


def custom_none(tape, x, v):
    op = tf.custom_gradient(lambda a, b: (a * b, lambda g: (g * b, None)))
    return op(x, v), v  # here


def custom_closure(tape, x, v):
    tape.watch(x)
    op = tf.custom_gradient(lambda a: (a * x, lambda g: g))
    return op(v * 1), x  # here


def traced(tape, x, v):
    @tf.function
    def op(a, b):
        frozen = tf.stop_gradient(b)  # here
        return a * frozen

    return op(x, v), v


def twice_traced(tape, x, v):
    inner = tf.function(lambda b: tf.stop_gradient(b), autograph=False)
    op = tf.function(lambda a, b: a * inner(b), autograph=False)
    return op(x, v), v  # here


@pytest.mark.parametrize(
    ("block", "cause", "rule"),
    [
        (never_watched, "never watched", "WATCH-02"),
        (not_automatic, "never watched", "WATCH-11"),
        (late, "watched too late", "WATCH-07"),
        (frozen, "frozen", "WATCH-02"),
        (paused, "computed in a pause", "PERSIST-10"),
        (reset, "forgotten by a reset", "PERSIST-09"),
        (integer_source, "integer source", "INT-01"),
        (integer_target, "integer detour", "INT-05"),
        (comparison, "integer detour", "INT-06"),
        (stopped, "stop_gradient", "NONE-04"),
        (floored, "op without a gradient", "NONE-08"),
        (python_float, "trip through NumPy", "NONE-06"),
        (assigned, "assignment", "WATCH-16"),
        (initial_value, "assignment", "WATCH-15"),
        (dead_end, "unused", "NONE-01"),
        (custom_none, "custom gradient", "CUSTOM-02"),
        (custom_closure, "custom gradient", "CUSTOM-08"),
        (traced, "stop_gradient", "NONE-04"),
        (twice_traced, "inside a traced function", "MODE-01"),
    ],
)
def test_each_cause_in_plain_code(block, cause, rule):
    x, v = tf.constant(2.0), tf.Variable(3.0)
    with tapecheck.GradientTape(watch_accessed_variables=block is not not_automatic) as tape:
        target, source = block(tape, x, v)
    assert tape.gradient(target, source) is None
    (found,) = tape.why_none(target, source)
    assert_cause(found, cause, rule)


def test_a_target_computed_after_the_block():
    v = tf.Variable(3.0)
    with tapecheck.GradientTape() as tape:  # here
        y = v * v
    assert_cause(tape.why_none(y * 2, v)["v"], "computed outside the block", "WATCH-25")


def test_a_value_computed_before_the_block():
    v = tf.Variable(3.0)
    early = v * v
    with tapecheck.GradientTape() as tape:
        y = early * 2  # here
    assert_cause(tape.why_none(y, v)["v"], "computed outside the block", "WATCH-25")


def test_an_update_that_replaces_the_variable():
    weight = tf.Variable(3.0)
    for _ in range(2):
        with tapecheck.GradientTape() as tape:
            loss = weight * weight
        if explanation := tape.why_none(loss, weight):
            break
        weight = weight - 0.1 * tape.gradient(loss, weight)  # here
    assert_cause(explanation["weight"], "variable replaced by a tensor", "NONE-07")


def test_an_op_with_no_registered_gradient():
    def fn(x):
        return tf.unique(x)[0]  # here

    assert_cause(tapecheck.why_none(fn, X[0])["x"], "op without a gradient", "NONE-11")


def test_an_experiment_tells_numpy_from_unused():
    def fn(x, y):
        table = np.cos(X)
        hidden = np.sin(x)
        z = tf.exp(table)
        return z * hidden  # here

    explanation = tapecheck.why_none(fn, X, X)
    assert_cause(explanation["x"], "trip through NumPy", "NONE-06")
    assert explanation["x"].certain
    assert explanation["y"].cause == "unused"


def test_when_the_cause_is_not_known_it_says_so():
    x, elsewhere = tf.constant(X), np.sin
    with tapecheck.GradientTape() as tape:
        tape.watch(x)
        y = tf.exp(elsewhere(x))  # here
    assert_cause(tape.why_none(y, x)["x"], "unknown", None)


def test_a_break_in_a_built_in_layer_names_the_layer():
    layer = keras.layers.Discretization([0.0], name="bins")

    def fn(x):
        return tf.cast(layer(x), "float32")  # here

    found = tapecheck.why_none(fn, X)["x"]
    assert_cause(found, "integer detour", "INT-06")
    assert found.layer == "bins (Discretization)"


@pytest.mark.parametrize("kind", ["MeanSquaredError", "BinaryAccuracy"])
def test_a_metric_in_place_of_a_loss(kind):
    metric = getattr(keras.metrics, kind)()
    (found,) = tapecheck.why_none(lambda x: metric(X, x), X)
    assert (found.source, found.cause) == ("x", "metric as a loss")
    assert kind in found.detail
    assert "loss of that name" in found.fix
    assert metric.result() == 0


@pytest.mark.parametrize("is_first", [True, False])
def test_features_from_a_second_forward_pass(is_first):
    model = keras.Sequential([keras.Input([2]), keras.layers.Dense(3), keras.layers.Dense(1)])
    with tapecheck.GradientTape() as tape:
        before = model.layers[0](X)
        score = model(X)  # here
        features = before if is_first else model.layers[0](X)
    found = tape.why_none(score, features)["features"]
    assert_cause(found, "second forward pass", "NONE-01")
    assert "zero" not in found.fix


def test_a_whole_training_step():
    def loss(y, predicted):
        levels = tf.round(predicted)  # here
        return (y - levels) ** 2

    model = keras.Sequential([keras.Input([2]), keras.layers.Dense(2)])
    model.compile("adam", loss)
    kernel, bias = tapecheck.why_none(lambda: model.train_on_batch(X, X))
    assert_cause(kernel, "op without a gradient", "NONE-08")
    assert bias.line == kernel.line
    model.compile("adam", "mse")
    assert len(tapecheck.why_none(lambda: model.train_on_batch(X, X)).connected) == 2
    assert model.optimizer.iterations == 0


def test_predict_in_place_of_a_call():
    model = keras.Sequential([keras.Input([2]), keras.layers.Dense(1)])
    with tapecheck.GradientTape() as tape:
        loss = tf.reduce_sum(model.predict(X, verbose=0))  # here
    kernel, bias = tape.why_none(loss, model.trainable_variables)
    assert_cause(kernel, "trip through NumPy", "NONE-06")
    assert bias.cause == kernel.cause
    assert "model(x)" in kernel.fix
    assert (
        "model(x)" in tapecheck.why_none(lambda: tf.abs(model.predict(X, verbose=0))).causes[0].fix
    )
    assert tape.gradient(loss, model.trainable_variables) == [None, None]


def test_later_breaks_are_listed_too():
    (found,) = tapecheck.why_none(lambda x: tf.round(tf.stop_gradient(x)), X)
    assert found.cause == "stop_gradient"
    assert [text.split(" at ")[0] for text in found.further] == ["op without a gradient"]


def derivatives(tape_class):
    v = tf.Variable([1.0, 2.0])
    traced = tf.function(lambda a: a * a * tf.stop_gradient(a), autograph=False)
    with tape_class(persistent=True) as outer:
        with tape_class() as inner:
            y = traced(tf.sin(v))
        first = inner.gradient(y, {"v": v})["v"]
    return first, outer.gradient(first, v), outer.jacobian(y, v)


def test_the_tape_changes_no_gradient():
    pairs = zip(derivatives(tapecheck.GradientTape), derivatives(tf.GradientTape), strict=True)
    assert all(np.array_equal(ours, theirs) for ours, theirs in pairs)


def test_the_tape_works_inside_a_traced_function(caplog):
    @tf.function
    def slope(x):
        with tapecheck.GradientTape() as tape:
            tape.watch(x)
            y = x * x
        return tape.gradient(y, x)

    assert slope(tf.constant(3.0)) == 6
    assert "AutoGraph" not in caplog.text


def test_nothing_stays_patched_even_after_an_error():
    from tensorflow.python.eager import context, execute

    with pytest.raises(ZeroDivisionError), tapecheck.GradientTape():
        _ = 1 / 0
    with pytest.raises(ZeroDivisionError):
        tapecheck.why_none(lambda x: 1 / 0, X)
    assert not context.context().op_callbacks
    assert execute.execute is execute.quick_execute


def test_a_release_without_op_callbacks_is_refused_clearly(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow.python.framework.op_callbacks", None)
    with pytest.raises(UsageError, match="private API"):
        tapecheck.why_none(tf.sin, X)


def test_bad_usage():
    v = tf.Variable(1.0)
    with pytest.raises(UsageError, match="takes a function"):
        tapecheck.why_none(v * v, v)
    with pytest.raises(UsageError, match="no source"):
        tapecheck.why_none(lambda: tf.constant(1.0))
    with pytest.raises(UsageError, match="recorded nothing"):
        tapecheck.GradientTape().why_none(v, v)
    with tapecheck.GradientTape() as tape:
        y = v * v
    with pytest.raises(UsageError, match="not a tensor or a variable"):
        tape.why_none(y, X)


def test_a_connection_that_the_tape_has_not_confirmed_is_said_to_be_inferred():
    v = tf.Variable(3.0)
    with tapecheck.GradientTape() as tape:
        y = v * v
    assert "inferred" in repr(tape.why_none(y, v))
    tape.gradient(y, v)
    assert tape.why_none(y, v).connected == ["v"]
    assert "inferred" not in repr(tape.why_none(y, v))


def test_a_key_error_in_a_backward_pass_is_not_taken_for_a_missing_gradient():
    op = tf.custom_gradient(lambda x: (x * 2, lambda g: {}["slope"] * g))
    with pytest.raises(KeyError, match="slope"):
        tapecheck.why_none(op, X)


def test_asking_for_a_source_that_has_no_cause():
    explanation = tapecheck.why_none(lambda x, y: x * 2, X, X)
    with pytest.raises(KeyError, match="x is connected"):
        explanation["x"]
    with pytest.raises(KeyError, match="these are: y, x"):
        explanation["z"]


def test_a_sparse_target_is_not_said_to_have_left_tensorflow():
    with pytest.raises(UsageError, match="holds a SparseTensor"):
        tapecheck.why_none(tf.sparse.from_dense, X)
    assert tapecheck.why_none(lambda x: x.numpy(), X)["x"].cause == "trip through NumPy"
