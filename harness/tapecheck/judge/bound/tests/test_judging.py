"""The bound on real subjects: silent on sound arithmetic, and exact about what is wrong."""

from dataclasses import replace

import numpy as np
import pytest

import reftape
from tapecheck.frameworks.jax.tapes import JaxTapes
from tapecheck.frameworks.tensorflow.tapes import TensorFlowTapes
from tapecheck.judge.bound import judge_runs
from tapecheck.script import Raised, Returned, Script


def tape_script(*steps, result="tape.gradient(y, x)"):
    """Each step is an expression in `x` and `y`, the step before."""
    return "\n".join(
        [
            "def program(tf, x):",
            "    x = y = tf.constant(x)",
            "    with tf.GradientTape(persistent=True) as tape:",
            "        tape.watch(x)",
            *(f"        y = note('y', {step})" for step in steps),
            f"    return {result}",
        ]
    )


def judged(host, source, *points, dtype="float32", run=None, **options):
    inputs = [[np.array(point, dtype)] for point in points]
    outcomes = host.run(Script(run or source), inputs)
    return judge_runs(source, inputs, outcomes, **options)


def said(rulings):
    return [ruling.reason or ruling.status for ruling in rulings]


@pytest.mark.parametrize(
    ("steps", "point", "dtype", "verdict"),
    [
        (["tf.exp(y)", "tf.sin(y)"], 15, "float32", "pass"),
        (["tf.sqrt(y)", "tf.square(y)", "tf.maximum(y, 2.0)"], 2, "float32", "pass"),
        (["tf.exp(y)", "y * 1e30"], -90, "float32", "pass"),
        (["1e30 / y", "y * 1e-20"], 1e-5, "float32", "range"),
        (["tf.nn.relu(y)", "tf.sqrt(y)"], -1, "float32", "undefined"),
        (["tf.maximum(y, 0.0)", "tf.sqrt(y)"], -1, "float32", "pass"),
        (["tf.tanh(y)"], -6.62, "float64", "pass"),
        (["tf.tanh(y)"], 7.5, "float32", "pass"),
        (["tf.nn.softplus(y)"], -12, "float16", "wide"),
        (["y ** 3"], -2, "bfloat16", "pass"),
        (["tf.atan2(y, 2.0)"], 1, "float32", "unbounded"),
        (["y * y", "tf.exp(y) / tf.math.conj(y)"], 0.5 + 1j, "complex64", "pass"),
        (["tf.sin(y)"], 1j, "complex64", "unbounded"),
    ],
)
def test_tensorflow_raises_no_alarm_at_the_pitfalls(host_of, steps, point, dtype, verdict):
    dtype = reftape.as_dtype(dtype).as_numpy_dtype
    assert said(judged(host_of("tf"), tape_script(*steps), point, dtype=dtype)) == [verdict]


@pytest.mark.parametrize(
    ("dtype", "size"), [("float16", 0.1), ("float32", 1e-5), ("float64", 1e-13)]
)
def test_a_small_fault_in_a_derivative_is_caught(host_of, dtype, size):
    source = tape_script("tf.sin(y)", "y * x")
    faulty = tape_script("tf.sin(y)", "y * x", result=f"tape.gradient(y, x) * {1 + size!r}")
    assert said(judged(host_of("tf"), source, [0.5, 1], dtype=dtype)) == ["pass"]
    assert said(judged(host_of("tf"), source, [0.5, 1], dtype=dtype, run=faulty)) == ["fail"]


@pytest.mark.parametrize(("error", "verdict"), [(6.2e-17, "pass"), (1e-15, "fail")])
def test_a_cosine_near_its_zero_may_be_off_by_the_rounding_of_pi(host_of, error, verdict):
    source, run = tape_script("tf.cos(y)"), tape_script(f"tf.cos(y) - np.float64({error})")
    assert said(judged(host_of("tf"), source, 1.58, dtype="float64", run=run)) == [verdict]


def test_a_wrong_forward_value_is_not_hidden_by_its_anchor(host_of):
    faulty = tape_script("y * 2.0", "y + 1.001")
    [ruling] = judged(host_of("tf"), tape_script("y * 2.0", "y + 1.0"), 3, run=faulty)
    assert ruling.mismatch.note == ("y", 1)


def test_a_noted_gradient_is_still_weighed(host_of):
    source = tape_script("tf.sqrt(y)", result="note('g', tape.gradient(y, x))")
    assert said(judged(host_of("tf"), source, 0, 4)) == ["undefined", "pass"]


def test_without_anchors_a_branch_may_flip(host_of):
    source = tape_script("tf.sqrt(y)", "tf.square(y)", "y if y > 2.0 else -y")
    bare = source.replace("note('y', ", "(")
    assert said(judged(host_of("tf"), source, 2, 3, 1, run=bare)) == ["branch", "pass", "pass"]


@pytest.mark.parametrize(
    "step",
    [
        "y * y if y > 0 else -y",
        "y * float(y)",
        "y * tf.constant(np.sin(y.numpy()))",
        "y * tf.constant(y.numpy())",
        "tf.gather(tf.stack([y, y * y, y * y * y]), tf.cast(abs(y), tf.int32))",
    ],
)
def test_inputs_judged_together_get_the_rulings_they_get_alone(host_of, step):
    source = tape_script(step)
    inputs = [[np.array(point, "float32")] for point in (1.5, -2.5, 0.5, -1.5)]
    outcomes = host_of("tf").run(Script(source), inputs)
    outcomes[2] = replace(outcomes[2], value=np.array(7, "float32"))
    together = judge_runs(source, inputs, outcomes)
    assert said(together) == ["pass", "pass", "fail", "pass"]
    assert together == [
        judge_runs(source, [x], [y])[0] for x, y in zip(inputs, outcomes, strict=True)
    ]


@pytest.mark.parametrize(
    ("right", "wrong", "what"),
    [
        ("[g]", "(g,)", "structure"),
        ("{'b': g, 'a': g}", "{'a': g, 'b': g}", "structure"),
        ("[g]", "[1.5]", "structure"),
        ("[g, None]", "[g, g * 0.0]", "none"),
        ("[g * 0.0]", "[None]", "none"),
        ("[s]", "[tf.convert_to_tensor(s)]", "sparsity"),
        ("[s]", "[-s]", "value"),
        ("[s]", "[tf.IndexedSlices(s.values, s.indices + 5, s.dense_shape)]", "structure"),
        ("{'a': g}", "{'a': tf.cast(g, tf.float64)}", "dtype"),
        ("g", "g[None]", "shape"),
        ("g", "g / 0.0", "value"),
        ("['ValueError']", "['TypeError']", "value"),
    ],
)
def test_each_difference_is_named_and_its_assertion_shows_it(host_of, right, wrong, what):
    def script(result):
        answers = "tape.gradient(tf_sum, x), tape.gradient(rows, x)"
        steps = ("(rows := tf.gather(x, [1, 1]))", "(tf_sum := tf.reduce_sum(x * x))")
        return tape_script(*steps, result=f"(lambda g, s: {result})({answers})")

    def check(source, assertion):
        scope = {"np": np, "tf": reftape, "note": lambda name, value: value}
        exec(source, scope)
        exec(assertion, scope | {"result": scope["program"](reftape, np.float32([1, 2]))})

    host = host_of("reference")
    assert said(judged(host, script(right), [1, 2])) == ["pass"]
    [ruling] = judged(host, script(right), [1, 2], run=script(wrong))
    assert ruling.mismatch.what == what
    check(script(right), ruling.mismatch.assertion())
    with pytest.raises(AssertionError):
        check(script(wrong), ruling.mismatch.assertion())


def test_none_counts_as_zeros_only_where_asked():
    source = tape_script("y", result="[None, None, x * 0.0]")
    inputs = [[np.array(1, "float32")]]

    def status(value, **options):
        return judge_runs(source, inputs, [Returned(value)], **options)[0].status

    zero, one = np.array(0, "float32"), np.array(1, "float32")
    assert status([None, zero, None], none_is_zero={1, 2}) == "pass"
    assert status([zero, zero, None], none_is_zero={1, 2}) == "fail"
    assert status([zero, zero, None], mode="function") == "pass"
    assert status([one, zero, None], mode="function") == "fail"


def test_exceptions_are_outcomes():
    refusing = tape_script("y", result="tape.gradient(None, x)")
    inputs = [[np.array(1, "float32")]] * 3
    outcomes = [Raised(("TypeError", "Exception"), ""), Raised(("KeyError",), ""), Returned(None)]
    rulings = judge_runs(refusing, inputs, outcomes)
    assert said(rulings) == ["pass", "fail", "fail"]
    assert [ruling.mismatch.raises for ruling in rulings[1:]] == ["TypeError"] * 2
    assert judge_runs(tape_script("y"), inputs[:1], outcomes[:1])[0].mismatch.kind == "raises"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("abs(y)", "abs(x)"), ("tf.maximum(y, 0.0)", "jnp.maximum(x, 0.0)")],
)
def test_each_dialect_has_its_own_kinks(host_of, ours, theirs):
    run = f"def program(jax, x):\n    return jax.grad(lambda x: {theirs})(x)"
    for printer, verdict in (JaxTapes, "pass"), (TensorFlowTapes, "fail"):
        dialect = {"derivatives": printer.derivatives, "has_tape": printer.has_tape}
        assert said(judged(host_of("jax"), tape_script(ours), 0, run=run, **dialect)) == [verdict]


THIRD_DERIVATIVE_OF_SOFTMAX = """
def program(tf, x):
    x = tf.Variable(x)
    with tf.GradientTape() as outer:
        with tf.GradientTape(persistent=True) as tape:
            y = note("y", tf.nn.softmax(x))
            first = tape.gradient(y, x)
        second = tape.gradient(first, x)
    return outer.gradient(second, x)
"""


@pytest.mark.parametrize("subject", ["reference", "tf"])
def test_the_radius_holds_for_either_formula_of_a_float64_softmax(host_of, subject):
    """The true answer is 0. One formula gives exactly that, and the textbook's leaves 4e-17."""
    point = [[0.49, 0.95], [0.8, 1.37]]
    [ruling] = judged(host_of(subject), THIRD_DERIVATIVE_OF_SOFTMAX, point, dtype="float64")
    assert ruling.status != "fail"
