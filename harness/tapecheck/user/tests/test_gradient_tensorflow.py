import numpy as np
import pytest

import tapecheck
from tapecheck import Undecided, UndecidedWarning, UsageError, WrongGradient

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")

pytestmark = pytest.mark.filterwarnings("error::tapecheck.UndecidedWarning")

X = np.array([[0.3, -1.2, 0.8], [1.7, 0.5, -0.4]], "float32")


def check(fn, *args, **options):
    return tapecheck.check_gradient(fn, *args, **{"examples": 2, **options})


def caught(fn, *args, **options):
    with pytest.raises(WrongGradient) as error:
        check(fn, *args, **options)
    return error.value.mismatch


def with_gradient(forward, backward):
    @tf.custom_gradient
    def op(x):
        return forward(x), lambda g: backward(g, x)

    return op


def scaled(factor):
    return with_gradient(tf.identity, lambda g, x: g * factor)


def in_numpy_float32(factor):
    """Nothing can make this run in float64."""
    return with_gradient(
        lambda x: tf.constant(np.sin(x.numpy().astype("float32"))),
        lambda g, x: g * tf.cos(x) * factor,
    )


def test_silu_with_a_vector_beta_has_a_gradient_of_the_wrong_shape():
    features, beta = tf.constant([1.0, 2.0]), tf.constant([1.0, 1.0])
    with tf.GradientTape() as tape:
        tape.watch(beta)
        y = tf.nn.silu(features, beta)
    if tape.gradient(y, beta).shape == beta.shape:
        pytest.skip("this release of TensorFlow has fixed the defect")
    mismatch = caught(tf.nn.silu, features, beta)
    assert (mismatch.kind, mismatch.name) == ("wrong", "beta")
    assert mismatch.observed.startswith("float32 of shape ()")
    assert mismatch.true == "float32 of shape (2,)"


def test_right_at_first_order_and_wrong_at_second():
    cube = with_gradient(lambda x: x**3, lambda g, x: 3 * g * x * tf.stop_gradient(x))
    assert check(cube, X).status == "pass"
    mismatch = caught(cube, X, order=2)
    assert mismatch.order == 2
    assert "0.5 times the true one" in mismatch.hint
    assert check(lambda x: x**3, X, order=3).status == "pass"


def test_the_error_shows_the_input_the_observed_and_the_true_value():
    square = with_gradient(tf.square, lambda g, x: 3 * g * x)
    with pytest.raises(AssertionError) as error:
        check(square, tf.constant(5.0))
    mismatch = error.value.mismatch
    (cotangent,) = mismatch.cotangents[0]
    assert float(mismatch.observed) == pytest.approx(15 * cotangent)
    assert float(mismatch.true.split()[0]) == pytest.approx(10 * cotangent)
    for part in ("float32(5.0)", mismatch.observed, mismatch.true):
        assert part in str(error.value)


def test_a_fault_near_the_input_is_found_and_shrunk():
    clipped = with_gradient(tf.square, lambda g, x: 2 * g * tf.minimum(x, 2.05))
    x = np.array([0.5, 2.0, 1.0], "float32")
    assert check(clipped, x, examples=0).status == "pass"
    mismatch = caught(clipped, x, examples=8)
    assert (mismatch.given, mismatch.entry) == (False, "x[1]")
    assert mismatch.inputs["x"].tolist() == [0.5, 2.0625, 1.0]


def test_a_fault_that_a_cotangent_of_ones_would_hide():
    assert caught(with_gradient(tf.sin, lambda g, x: tf.cos(x)), X).kind == "wrong"


def test_one_wrong_entry_of_a_large_input_is_named():
    x = np.random.default_rng(0).normal(size=(200, 100)).astype("float32")
    x[123, 45] = 0.25
    factors = np.ones(x.shape)
    factors[123, 45] = 1.1
    fault = with_gradient(tf.identity, lambda g, x: g * tf.cast(factors, g.dtype))
    assert check(lambda x: tf.reduce_sum(tf.sin(x)), x).status == "pass"
    assert caught(lambda x: tf.reduce_sum(tf.sin(fault(x))), x).entry == "x[123, 45]"


def test_a_fault_in_float32_alone():
    op = with_gradient(tf.sin, lambda g, x: g * tf.cos(x) * (1.1 if x.dtype == "float32" else 1))
    assert "right in float64" in caught(op, X).hint


def test_nests_integers_and_settings():
    def fn(params, rows, axis, rate):
        picked = tf.gather(params["table"], rows)
        return {"y": tf.reduce_sum(picked, axis) * params["gains"][0] * rate, "n": rows + 1}

    params = {"table": tf.Variable(X), "gains": [tf.constant(2.0)]}
    report = check(fn, params, np.array([1, 1, 0]), 0, 0.5)
    assert report.names == ["params['table']", "params['gains'][0]"]
    assert "Not checked: rows, rate." in report.notes
    assert np.array_equal(params["table"], X)


@pytest.mark.parametrize("compiled", [False, True])
def test_float32_constants_are_widened_inside_traced_functions(compiled):
    w = tf.constant(X.T)

    def make(factor):
        fn = lambda x: tf.tanh(scaled(factor)(x) @ w)  # noqa: E731
        return tf.function(fn, jit_compile=compiled, autograph=False)

    assert "Differences were taken in float64." in check(make(1.0), X).notes
    assert caught(make(1.001), X).kind == "wrong"


def test_a_function_that_cannot_run_in_float64():
    assert "does not run in float64" in check(in_numpy_float32(1.0), X).notes[0]
    assert caught(in_numpy_float32(1.002), X).kind == "wrong"


def test_a_keras_model_in_training_is_checked_and_left_as_it_was():
    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input([3]),
            layers.Dense(4, name="first"),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.Dropout(0.25),
            layers.Dense(1),
        ]
    )
    before = [v.numpy() for v in model.variables]
    report = check(lambda x: model(x, training=True), np.vstack([X, X * X]))
    assert len(report.names) == 1 + len(model.trainable_variables)
    assert "Differences were taken in float64." in report.notes
    assert all(np.array_equal(v, old) for v, old in zip(model.variables, before, strict=True))


def test_a_wrong_gradient_for_a_captured_variable():
    w, calls = tf.Variable(1.5, name="w"), tf.Variable(0, trainable=False)

    @tf.custom_gradient
    def fn(x):
        calls.assign_add(1)
        return x * w, lambda g, variables: (g * w, [tf.reduce_mean(g * x)])

    assert caught(fn, X).name == "w"
    assert (w.numpy(), calls.numpy()) == (1.5, 0)
    assert check(fn, X, ignore="w").status == "pass"


def test_complex_numbers():
    z = np.array([1 + 1j, 0.5 - 2j], "complex64")
    assert check(lambda z: (z * tf.exp(z), tf.abs(z)), z, order=2).status == "pass"
    unconjugated = with_gradient(tf.square, lambda g, z: 2 * g * z)
    assert " part of " in caught(unconjugated, z).entry


SPD = np.array([[2.0, 0.5], [0.5, 1.0]], "float32")
LABELS = np.array([[0.25, 0.25, 0.5], [0, 1, 0]], "float32")

SOUND = {
    "near a pole": (tf.math.log, np.array([1e-9, 1.0, 1e9], "float32")),
    "near an edge": (tf.asin, np.array([0.999, -0.5], "float32")),
    "saturated": (tf.tanh, np.array([12.0, 0.5], "float32")),
    "a large offset": (lambda x: 1e6 + tf.sin(x), X),
    "fast waves": (lambda x: tf.sin(1e3 * x), X),
    "constant": (lambda x: tf.reduce_sum(tf.nn.softmax(x)), X),
    "piecewise constant": (tf.floor, X),
    "unused": (lambda x, y: x * 2, X, X),
    "ties": (tf.sort, np.ones(3, "float32")),
    "a median of ties": (lambda x: tf.sort(x)[1], np.ones(3, "float32")),
    "many kinks": (lambda x: tf.reduce_sum(tf.nn.relu(x) - tf.abs(x) / 3), np.zeros(50, "float32")),
    "symmetric": (tf.linalg.cholesky, SPD),
    "a distribution": (tf.nn.softmax_cross_entropy_with_logits, LABELS, X),
    "a mask of infinities": (tf.nn.softmax, np.array([0.5, -np.inf, 2.0], "float32")),
    "float16": (tf.tanh, X.astype("float16")),
    "bfloat16 inside": (lambda x: tf.cast(tf.sin(tf.cast(x, tf.bfloat16)), x.dtype), X),
    "float32 inside": (
        lambda x: x + tf.cast(tf.cast(x, tf.float32) ** 2, x.dtype),
        X.astype(float),
    ),
    "branches in Python": (lambda x: x * x if tf.reduce_sum(x) > 0 else -x, X),
    "a shape that varies": (lambda x: x[x > 0.45], X),
    "ragged": (lambda x: x * x, tf.ragged.constant([[1.0], [2.0, 3.0]])),
    "zero but for rounding": (lambda x: (x - x[0]) / tf.math.reduce_std(x), X[0, :2]),
    "a constant that depends on the dtype": (
        lambda x, p: x * tf.math.log(1 - tf.minimum(p, 1 - 1e-7)),
        tf.constant(0.0),
        tf.constant(2.0),
    ),
    "plain numbers": (lambda a, b: tf.sin(a) * b, 1.0, 2.0),
}


@pytest.mark.parametrize("case", SOUND)
def test_no_false_alarm(case):
    assert check(*SOUND[case], examples=4).status == "pass"


def test_kinks_that_cancel_leave_a_smooth_function_with_a_wrong_gradient():
    mismatch = caught(lambda x: tf.nn.relu(x) - tf.nn.relu(-x), tf.constant(0.0))
    assert "exactly 0" in mismatch.hint


def test_a_kink_is_not_a_pass():
    with pytest.raises(Undecided, match="a kink"):
        check(tf.nn.relu, tf.constant(0.0), examples=0)
    assert "at the input given, a kink" in str(check(tf.nn.relu, tf.constant(0.0)))


def test_a_wide_estimate_is_not_a_pass():
    with pytest.raises(Undecided, match="too wide"):
        check(lambda x: 1e6 + in_numpy_float32(1.5)(x), X)


def test_one_undecided_argument_is_a_warning():
    with pytest.warns(UndecidedWarning, match="for y"):
        report = check(lambda x, y: x + tf.abs(y), X, tf.constant(0.0), examples=0)
    assert (report.status, report.undecided) == ("inconclusive", ["y"])


def test_random_and_stateful_functions_are_said_to_be_so():
    calls = []

    def counting(x):
        calls.append(1)
        return x * len(calls)

    for fn in (counting, lambda x: x * tf.random.normal(x.shape)):
        with pytest.raises(Undecided, match="random or stateful"):
            check(fn, X)


def test_straight_through():
    rounded = with_gradient(tf.round, lambda g, x: g)
    x = X + 0.05
    assert "straight_through" in caught(rounded, x).hint
    assert check(rounded, x, straight_through=True).status == "pass"
    assert caught(with_gradient(tf.round, lambda g, x: 2 * g), x, straight_through=True)
    sign = with_gradient(tf.sign, lambda g, x: g * (1 - tf.tanh(x) ** 2))
    assert check(sign, x, straight_through=tf.tanh).status == "pass"


def test_other_kinds_of_failure():
    assert caught(lambda x: tf.stop_gradient(x) * 2, X).observed == "None"
    assert caught(lambda x: tf.unique(x)[0], X[0]).kind == "raises"
    assert caught(lambda x: tf.where(x > 0, x**0.5, 0), X).kind == "nonfinite"
    wrong_dtype = with_gradient(tf.identity, lambda g, x: tf.cast(g, tf.float64))
    assert caught(wrong_dtype, X).observed.startswith("float64")


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        ((X,), {}, "takes a function"),
        ((tf.square, tf.constant([1, 2])), {}, "nothing to differentiate by"),
        ((tf.argmax, X), {}, "returns no real or complex tensor"),
        ((tf.matmul, X, X), {}, "does not run on the arguments given"),
        ((tf.sin, X), {"order": 0}, "order must be"),
        ((tf.sin, X), {"ignore": "z"}, "the inputs are x"),
        ((tf.sin, X), {"ignore": 0}, "ignore names 0"),
        ((tf.sin, X), {"ignore": ["x"]}, "leaves nothing to check"),
        ((tf.reduce_sum, X), {"straight_through": True}, "gives shapes"),
    ],
)
def test_bad_usage(args, options, message):
    with pytest.raises(UsageError, match=message):
        check(*args, **options)
