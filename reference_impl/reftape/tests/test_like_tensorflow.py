"""The same text on the reference and on TensorFlow: corners that no spec case visits."""

import inspect
import itertools

import pytest

from reftape.tests import combinations
from tapecheck.cases.compare import compare
from tapecheck.core.showing import show_outcome
from tapecheck.frameworks import parse_subject
from tapecheck.script import Raised, Returned, Script
from tapecheck.subject.supervisor import Host

PRELUDE = """
C, V = tf.constant, tf.Variable
M = [[0.5, 2.0, 1.5], [3.0, 0.25, 1.0]]
Z = np.array([1 + 2j, -0.5 + 1j])

def uneven(y):
    count = int(np.prod(y.shape))
    return tf.cast(tf.reshape(C(np.arange(count) % 4 + 0.5), y.shape), y.dtype)

def G(f, *values, seeded=True):
    xs = [x if tf.is_tensor(x) else C(x) for x in values]
    with tf.GradientTape() as tape:
        tape.watch(xs)
        y = f(*xs)
    if y is None:
        return [None]
    if isinstance(y, tf.IndexedSlices):
        return tape.gradient(y.values, xs)
    return tape.gradient(y, xs, uneven(y) if seeded else None)

def orders(f, x):
    first = lambda x: G(f, x)[0]
    second = lambda x: G(first, x)[0]
    found = first(x), second(x), G(second, x)[0]
    # Rounded to float32, they no longer show how each formula rounds.
    return [None if g is None else tf.cast(tf.convert_to_tensor(g), tf.float32) for g in found]

def forward(f, x):
    x = C(x)
    with tf.autodiff.ForwardAccumulator(x, uneven(x)) as accumulator:
        y = f(x)
    return accumulator.jvp(y)

def is_tracked(f):
    x = C([1.5, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        made = f(x)
        y = made * made
    return tape.gradient(y, made) is not None

def watched_late(f, x=((1.0, 2.0), (3.0, 4.0)), v=((0.5, 3.0), (2.0, 1.0))):
    x, v = C(x), V(v)
    with tf.GradientTape() as tape:
        y = f(x, v)
        tape.watch(x)
    return tape.gradient(y, x)

def rows(f):
    return G(lambda a, b: tf.gather(f(a, b), [1, 1]), M, M)

def from_seed(f, seed):
    x = C([1.5, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = f(x)
    return tape.gradient(y, x, C(seed))

def row(x, index, dtype=tf.int32):
    return tf.gather(x, C([index], dtype))

def slices():
    return tf.IndexedSlices(C([10.0, 20.0, 30.0]), C([1, 0, 1]), C([2]))

def closed_over(x, c):
    return tf.custom_gradient(lambda x: (x * c, lambda dy: dy * 10.0))(x)
"""

UNARY = """
-x; x * x; x / 2.0; 2.0 / x; x ** 2; 2.0 ** x; x ** x; abs(x); tf.square(x); tf.sqrt(x); tf.exp(x)
tf.sin(x); tf.cos(x); tf.tanh(x); tf.sign(x); tf.floor(x); tf.math.log(x); tf.math.rsqrt(x)
tf.math.reciprocal(x); tf.maximum(x, 1.0); tf.minimum(1.0, x); tf.where(x > 1.0, x, -x); x % 0.4
tf.clip_by_value(x, 0.5, 2.0); tf.cast(x, tf.float32); tf.atan2(x, 2.0); tf.math.expm1(x)
tf.nn.relu(x - 1.0); tf.nn.relu6(3.0 * x); tf.nn.leaky_relu(x - 1.0); tf.nn.selu(x - 1.25)
tf.nn.sigmoid(x); tf.nn.softplus(x); tf.nn.softmax(x); tf.nn.softmax(x, axis=0); tf.reduce_sum(x, 1)
tf.reduce_mean(x, [0], keepdims=True); tf.reduce_max(x, -1); tf.reduce_min(x); tf.reduce_prod(x, 1)
tf.math.reduce_std(x, 1); tf.norm(x); tf.norm(x, 1, axis=1)
tf.cumsum(x, 1, exclusive=True, reverse=True); tf.math.cumprod(x, 1); tf.math.top_k(x, 2).values
tf.matmul(x, x, transpose_a=True); tf.matmul(x, x, adjoint_b=True); x @ np.ones([4, 3, 2])
tf.transpose(x); tf.reshape(x, [-1]); tf.concat([x, x * x], -1); tf.stack([x, x], 1)
x[::-1, None, 1:]; tf.gather(x, [[2, 0], [2, 2]], axis=1)
tf.gather(x, [[2, 0], [1, 1]], batch_dims=1); x[x > 1.0]; tf.unstack(x)[0]
tf.split(x, [1, -1], 1)[1]; tf.broadcast_to(x, [2, 2, 3]); tf.add_n([x, x])
tf.linspace(x[0, 0], x[1, 0], 4); tf.squeeze(tf.expand_dims(x, -1)); tf.fill([2], x[0, 0])
"""

HOLOMORPHIC_OR_NOT = """
x * x; 1.0 / x; x ** x; tf.exp(x); tf.sqrt(x); tf.math.log(x); tf.tanh(x); tf.sigmoid(x); tf.cos(x)
abs(x); tf.math.real(x); tf.math.imag(x); tf.math.conj(x)
tf.matmul(x[None], x[None], adjoint_a=True)
"""

EXPRESSIONS = """
is_tracked(tf.zeros_like); is_tracked(lambda x: tf.range(x[0], 5.0)); is_tracked(lambda x: x // 2.0)
is_tracked(lambda x: tf.numpy_function(np.sin, [x], tf.float32))
is_tracked(lambda x: tf.bitcast(x, tf.float32))
watched_late(lambda x, v: tf.matmul(x, v, transpose_a=True)); watched_late(lambda x, v: x / v)
watched_late(lambda x, v: tf.matmul(x, v, transpose_a=True), [[1j]], [[2j]])
watched_late(lambda x, v: tf.matmul(x, v, transpose_a=True), [[1j]], [[[2j]]])
watched_late(lambda x, v: tf.matmul(v, x, transpose_b=True), [[1j]], [[[2j]]])
watched_late(lambda x, v: tf.matmul(v, x, transpose_b=True), [[1.0]], [[[2.0]]])
watched_late(lambda x, v: tf.where(v > 1.0, x, v)); watched_late(lambda x, v: tf.concat([v, x], 1))
watched_late(lambda x, v: tf.clip_by_value(x, v, 5.0)); watched_late(lambda x, v: v ** x)
rows(lambda a, b: a + b); rows(lambda a, b: a - 1.0); rows(lambda a, b: 1.0 + a)
rows(lambda a, b: -a); rows(lambda a, b: tf.cast(a, tf.float64))
rows(lambda a, b: tf.add_n([a, b])); rows(lambda a, b: a + b[0, 0])
rows(lambda a, b: tf.concat([a, b], 0)); rows(lambda a, b: tf.concat([a, b], 1))
rows(lambda a, b: a * 1.0); G(lambda x: tf.gather(x, [0], axis=-2), M)
G(lambda x: tf.gather(x, 1), V(M)); G(lambda c: closed_over(C(3.0), c), 2.0)
G(closed_over, 3.0, 2.0); orders(tf.recompute_grad(lambda x: x * x * x), C(2.0))
orders(tf.grad_pass_through(tf.square), C(2.0)); forward(lambda x: G(lambda x: x ** 3, x)[0], M)
G(lambda x: forward(tf.sin, x), M); forward(lambda x: closed_over(x, 2.0), M)
forward(tf.grad_pass_through(tf.round), M); forward(tf.recompute_grad(tf.sin), M)
forward(tf.floor, M); forward(tf.sign, M)
forward(lambda x: forward(tf.exp, x), M); C(1) * np.array([2.5]); C(1.0) * True; C(1.0) / C(1)
C(1) / 2; C(1) / 2.0; tf.divide(1, 2); tf.pow(C(2), -1); tf.add(1, 2.0); tf.add(1.0, 2)
tf.add(1.0, C(1.0, tf.float64)); tf.multiply(2.0, C(1.0, tf.float64))
tf.subtract(np.ones(1), C(1.0)); tf.maximum(0, C(1.0)); tf.pow(2.0, C(1.0, tf.float64)); tf.sin(1)
tf.matmul(np.ones((1, 1)), C([[1.0]])); tf.matmul([[1.0]], C([[1.0]], tf.float64)); [[1, 2]] @ C(M)
tf.where(C(True), 0.0, C(1.0, tf.float64)); tf.concat([[1], C([2.0])], 0); tf.stack([1, C(2.0)])
C(1.5, tf.int32); C(np.array(1.5), tf.int32); C(1, tf.bool); C(2 ** 40); C([1, 2.5]); C([]); C(1j)
C(None); C([np.float64(1), 2.0]); C([[1], [1, 2]]); C(1.0, shape=[2]); C([1, 2, 3], shape=[2])
C([True, 1]); C(C(1.0), tf.float64); tf.convert_to_tensor(C(1.0), tf.float64); C([C(1.0), C(2.0)])
C(V(1.0), tf.float64); tf.linspace(0, 1, 3); tf.range(3.0); tf.range(1, 7, 2)
tf.cast(0.1, tf.float64); tf.zeros(2); tf.eye(2); C(M)[2]; C(M)[0, 0, 0]; C(M)[C(1)]; C(M)[1.0]
C(M)[..., -1]; tf.gather(M, [-1]); bool(C([1, 2])); len(C(1.0)); hash(C(1.0))
C([1.0, 2.0]) == C([1.0, 2.0, 3.0]); C(1.0) == C(1); f"{C(1.5):.2f}"; str(C([1.0])); repr(V([1.0]))
C(M).shape == [2, 3]; C(M).shape[1:].as_list(); C(1.0).dtype == "float32"; list(C(M))
V(1.0).assign([1.0, 2.0]); V(1.0).assign(C(1)); V(1.0).assign_add([1.0, 2.0])
V(C(1.0), dtype=tf.float64); V(1.0).assign_add(C(1)); G(lambda v: v[1] * v[0], V([1.0, 2.0]))
tf.reduce_sum([1.0], 1); tf.reduce_sum(M, [0, 0]); tf.reduce_mean([1, 2])
tf.reduce_max(tf.zeros([0])); tf.matmul([1.0], [1.0]); tf.concat([C(1.0), C(1.0)], 0)
tf.stack([C(1.0), C([1.0])]); tf.stack([C(1.0)], 2); tf.reshape([1.0], [2]); tf.transpose(M, [0, 0])
tf.add_n([C(1.0), C([1.0, 2.0])]); C(1e-39) * 1e10; C(1e-39) > 0
tf.argmax(M, 1); tf.unique([2.0, 1.0, 2.0]); tf.linalg.lu([[1.0, 2.0], [3.0, 4.0]])
tf.while_loop(lambda i: i < 2, lambda i: i + 1, [C(0)])
tf.while_loop(lambda i, j: i < 2, lambda i, j: (i + 1, j), [0, 1.0])
tf.while_loop(lambda i: i < 5, lambda i: [i + 1], [C(0)], maximum_iterations=1)
tf.while_loop(lambda i: i < 5, lambda i: (i + 1,), (C(0),), maximum_iterations=2)
tf.while_loop(lambda i, j: i < 5, lambda i, j: [i + 1, j], [C(0), C(1.0)], maximum_iterations=2)
tf.while_loop(lambda y: y < 9.0, lambda y: y * 2.0, (C(1.0),)); tf.cond(True, C(1.0), C(2.0))
G(lambda x: tf.map_fn(lambda p: p[0] * p[1], (x, x), fn_output_signature=tf.float32), M)
G(lambda x: row(x, 0) + row(x, 1), M); G(lambda x: tf.sin(row(x, 0)) + row(x, 1), M)
G(lambda x: row(x, 1) - row(x, 0, tf.int64), M); tf.cast(slices(), tf.float64)
tf.clip_by_value(1.0, [0.0, 2.0], 3.0); is_tracked(tf.ones_like); G(round, M); C(M)[True]
is_tracked(lambda x: tf.zeros_like(x, tf.float64)); is_tracked(lambda x: C(x, shape=[2, 1]))
from_seed(lambda x: x + x, 5.0); from_seed(lambda x: x + 1.0, 5.0); from_seed(lambda x: x[:], 5.0)
from_seed(lambda x: 1.0 + x, 5.0); from_seed(lambda x: x * x, [[1.0, 2.0]])
from_seed(lambda x: x * x, [[1.0, 2.0], [3.0, 4.0]]); from_seed(lambda x: x / 2.0, np.ones(2))
G(lambda x: tf.custom_gradient(lambda x: (x, lambda dy: 7.0))(x) + x, 2.0)
G(lambda x: forward(lambda x: 3.0 * x, x), M); G(lambda x: forward(lambda x: x + 1.0, x), M)
tf.nest.map_structure(max, [1], (2,)); tf.nest.map_structure(max, [1], (2,), check_types=False)
tf.nest.assert_same_structure({"a": 1}, {"b": 1}); tf.nest.assert_same_structure([1], 1)
tf.complex(C(0.1, tf.float64), 0.2); tf.complex(0.1, 0.2); tf.complex(*C([0.1, 0.2], tf.float64))
"""

JACOBIAN = """
def program(tf):
    x = tf.ones({source}, tf.float64)
    with tf.GradientTape(persistent={persistent}) as tape:
        tape.watch(x)
        y = {y}
    return tape.{method}(y, x, {unconnected!r}, experimental_use_pfor={pfor})
"""
# An empty axis in each place: alone, first, last, everywhere and nowhere.
AXES = [(2,), (0,), (0, 2), (2, 0), (0, 0)]
PLACEMENTS = [
    *(("jacobian", *pair) for pair in itertools.product([(), *AXES], repeat=2)),
    *(
        ("batch_jacobian", (batch, *target), (batch, *source))
        for batch, target, source in itertools.product([0, 1, 2], AXES, AXES)
    ),
]


def each(text):
    return [part.strip() for line in text.split("\n") for part in line.split(";") if part]


@pytest.fixture(scope="module")
def hosts():
    with Host(parse_subject("tf")) as real, Host(parse_subject("reference")) as reference:
        yield real, reference


@pytest.mark.parametrize(
    "expression",
    [
        *(f"orders(lambda x: {one}, C(M, tf.float64))" for one in each(UNARY)),
        *(f"forward(lambda x: {one}, M)" for one in each(UNARY)[::4]),
        *(f"G(lambda x: {one}, Z)" for one in each(HOLOMORPHIC_OR_NOT)),
        *each(EXPRESSIONS),
    ],
)
def test_an_expression_gives_what_it_does_on_tensorflow(hosts, expression):
    assert_alike(hosts, Script(f"{PRELUDE}\ndef program(tf):\n    return {expression}\n"))


@pytest.mark.parametrize("name", dict(inspect.getmembers(combinations, inspect.isfunction)))
def test_rules_combine_as_they_do_on_tensorflow(hosts, name):
    text = inspect.getsource(getattr(combinations, name))
    assert_alike(hosts, Script(text.replace(name, "program", 1)))


@pytest.mark.parametrize("pfor", [True, False], ids=["pfor", "loop"])
@pytest.mark.parametrize(("method", "target", "source"), PLACEMENTS[::7], ids=str)
def test_jacobians_take_empty_axes_as_on_tensorflow(hosts, method, target, source, pfor):
    connected = f"tf.ones({target}, tf.float64) * tf.reduce_sum(x * x)"
    apart = f"tf.ones({target})"  # In float32, to show whose dtype the answer takes.
    calls = [
        (connected, "none", True),
        (f"tf.cast({connected}, tf.float32)", "none", True),
        (apart, "none", True),
        (apart, "zero", True),
        (apart, "none", False),
    ]
    if target == source:
        calls.append(("x * x", "none", True))
    place = {"method": method, "source": source, "pfor": pfor}
    for y, unconnected, persistent in calls:
        text = JACOBIAN.format(y=y, unconnected=unconnected, persistent=persistent, **place)
        assert_alike(hosts, Script(text))


def assert_alike(hosts, script):
    real, ours = (host.run(script, [()])[0] for host in hosts)
    shown = f"TensorFlow: {show_outcome(real)}; the reference: {show_outcome(ours)}"
    assert type(real) is type(ours), shown
    if isinstance(real, Raised):
        assert real.types[0] == ours.types[0] != "NameError", shown
    else:
        assert isinstance(real, Returned)
        assert compare(real.value, ours.value) is None, shown
