"""Real defects of TensorFlow and JAX: the referee knows the right value, and gives the verdict."""

from dataclasses import dataclass

import numpy as np
import pytest

from tapecheck.probes.data import Probe
from tapecheck.probes.methods import METHODS
from tapecheck.probes.referee.function import Layout, RealFunction
from tapecheck.probes.referee.slopes import Differences
from tapecheck.probes.referee.tests.making import probe, referee, true_outputs
from tapecheck.probes.trial import try_probe
from tapecheck.script import Script
from tapecheck.subject.reproducer import reproduces

VERSIONS = {"tf": "2.22.0", "jax": "0.10.2"}
SECOND, COMPLEX, FLOAT32 = {"way": "second"}, {"dtype": "complex128"}, {"dtype": "float32"}


@dataclass
class Row:
    subject: str
    kind: str
    probe: Probe
    right: object
    at: object = ...
    """Where `right` is in the first array of the derivative."""

    def __str__(self):
        return f"{self.subject}-{self.probe.op}-{self.probe.way}-{self.probe.dtype}"


XENT = probe("softmax_cross_entropy_with_logits", [0.5, 0.5], [0.5, 0], **SECOND)
MOMENTS = probe("moments", [[1, 1, 1], [0, 0, 0]], call="[0, 1]", **SECOND)

LIVE = [
    Row("tf", "wrong", probe("xdivy", 0, 2), 0.5),
    Row("tf", "nonfinite", probe("sinc", 0), 0),
    Row("tf", "wrong", probe("logaddexp", 0, 0), 0.5),
    Row("tf", "wrong", probe("cumprod", [0, 0, 0], **SECOND), [1, 1, 0]),
    Row("tf", "wrong", probe("pinv", np.eye(2), way="jacobian"), -1, (0, 1, 0, 1)),
    Row("jax", "wrong", probe("bessel_i0", 0, **SECOND), 0.5),
    Row("jax", "nonfinite", probe("igamma", 1, 0, sources="x"), 1),
    Row("tf", "wrong", probe("sinc", 1e-9, **SECOND), -3.28987),
    Row("tf", "accuracy", probe("sigmoid", 45), 2.86252e-20),
    Row("jax", "accuracy", probe("tanh", 12, **FLOAT32), 1.51005e-10),
    Row("jax", "accuracy", probe("expm1", -45), 2.86252e-20),
    Row("tf", "wrong", probe("silu", 1 + 1j, [], **COMPLEX), 1.1072 - 0.29927j),
    Row("tf", "wrong", probe("xlogy", 1 + 1j, 2 + 1j, **COMPLEX), 0.80472 - 0.46365j),
    Row(
        "tf",
        "wrong",
        probe("cumprod", [1 + 1j, 2 + 1j, 1], way="jacobian", **COMPLEX),
        2 - 1j,
        (1, 0),
    ),
    Row("tf,mode=xla", "wrong", probe("sqrt", 1 + 1j, **COMPLEX), 0.38844 + 0.1609j),
    Row("tf", "raises", probe("top_k", [1, 2, 0], call="int64"), [1, 1, 0]),
    Row("tf", "raises", probe("rfft", [1, 2, 3], call="fft_length=[2]"), [2, 0, 0]),
    Row(
        "tf",
        "raises",
        probe("einsum", [[1, 2], [3, 4]], [], [], call="'ii->i'", way="jacobian", sources="x"),
        [[[1, 0], [0, 0]], [[0, 0], [0, 1]]],
    ),
    Row(
        "tf",
        "nonfinite",
        probe("segment_max", [1, 0, 2], call="1, 1, 3", way="forward"),
        [0, 1, 0, 1],
    ),
    Row(
        "tf",
        "wrong",
        probe("silu", [1, 2], [1, 1], sources="beta", **FLOAT32),
        [0.196612, 0.419974],
    ),
    Row("jax", "wrong", probe("asinh", 1e20, **FLOAT32), 1e-20),
    Row("tf", "nonfinite", probe("atan2", 1e-20, 1e-20, **FLOAT32), 5e19),
]

# With what TensorFlow 2.12.1 gave.
FIXED = [
    (Row("tf", "wrong", probe("cumprod", [0, 1, 0]), [2, 0, 0]), [0, 0, 0]),
    (Row("tf", "wrong", probe("reduce_prod", [0, 0, 1], **SECOND), [1, 1, 0]), [0, 0, 0]),
    (Row("tf", "wrong", probe("elu", -1e-20, **SECOND), 1), 0),
    (Row("tf", "shape", probe("atan2", [1, 1], 1, sources="x"), -1), [-0.5, -0.5]),
]
SINGULAR = Row("tf", "raises", probe("det", [[1, 1], [1, 1]]), [[1, -1], [-1, 1]])


def live_host(host_of, subject):
    host = host_of(subject)
    if host.about.version != VERSIONS[host.subject.library]:
        pytest.skip("the defect was seen in another release")
    return host


@pytest.mark.parametrize("row", [*LIVE, *(row for row, _ in FIXED), SINGULAR], ids=str)
def test_the_referee_knows_the_right_value(row):
    truth = referee(row.probe).truth(METHODS[row.probe.way])
    np.testing.assert_allclose(truth[0][row.at], row.right, rtol=5e-5)


@pytest.mark.parametrize(
    ("check", "path", "right"), [(XENT, [1, -1, 1, 0], -1.765), (MOMENTS, [1, 1, 1, 0, 0, 0], 0.5)]
)
def test_the_referee_knows_the_second_derivative_along_a_path(check, path, right):
    function = RealFunction(
        check, [x.thaw() for x in check.operands], Layout.of(true_outputs(check))
    )
    table = Differences(function, np.array(path, float), 1e-300).slopes(2).table
    assert table[-1] @ path == pytest.approx(right, rel=5e-5)


@pytest.mark.parametrize("row", [*LIVE, Row("tf", "wrong", XENT.but(seed=1), None)], ids=str)
def test_a_live_defect_gets_its_verdict_and_a_script_that_fails(row, host_of):
    host = live_host(host_of, row.subject)
    failure = try_probe(row.probe, host).failure
    assert (failure.kind, failure.order) == (row.kind, METHODS[row.probe.way].order)
    assert reproduces(failure, host)


@pytest.mark.parametrize(("row", "got"), FIXED, ids=str)
def test_a_defect_of_an_old_release_gets_its_verdict(row, got):
    ruling = referee(row.probe).judge(METHODS[row.probe.way], [np.array(got, float)])
    assert ruling.symptom == row.kind


@pytest.mark.parametrize("check", [*(row.probe for row, _ in FIXED), SINGULAR.probe, MOMENTS])
def test_a_defect_that_was_fixed_passes(check, host_of):
    assert try_probe(check, live_host(host_of, "tf")).status == "pass"


MACHINERY = """
def program(tf):
    x, one = tf.constant(1.0, tf.float64), tf.constant(1.0, tf.float64)
    with tf.autodiff.ForwardAccumulator(x, one) as outer:
        with tf.autodiff.ForwardAccumulator(x, one) as inner:
            m = tf.sin(x)
            cube = m * m * m
        slope = inner.jvp(cube)
    with tf.GradientTape() as second:
        second.watch(x)
        with tf.GradientTape() as first:
            first.watch(x)
            y = tf.cond(x > 0, lambda: x * x, lambda: x * x * x)
        g = first.gradient(y, x)
    a, b = tf.Variable(2.0), tf.Variable(3.0)

    def partial(v):
        with tf.GradientTape() as tape:
            y = a * b
        return tape.gradient(y, v)

    return outer.jvp(slope), second.jacobian(g, x), partial(a), partial(b)
"""


def test_the_reference_knows_the_right_values_for_defects_of_the_machinery(host_of):
    (outcome,) = host_of("reference").run(Script(MACHINERY))
    np.testing.assert_allclose(outcome.value, [-0.313583, 2, 3, 2], rtol=5e-6)
