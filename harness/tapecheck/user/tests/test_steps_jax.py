"""`audit` judges the gradient that a JAX step applies."""

import itertools

import numpy as np
import pytest

import tapecheck
from tapecheck.live import clock
from tapecheck.user.tests.apart import run_apart

jax = pytest.importorskip("jax")
jnp = jax.numpy

# One shape throughout, since each op is compiled for each shape.
X = np.array([[0.3, -1.2], [1.7, 0.5]], "float32")
PARAMS = {"first": X.T, "last": X / 2}


def scaled(factor):
    @jax.custom_vjp
    def rescale(x):
        return x

    rescale.defvjp(lambda x: (x, None), lambda _, g: (g * factor,))
    return rescale


def loss_with(middle):
    return lambda params, x: jnp.sum(middle(jnp.tanh(x @ params["first"])) @ params["last"])


def training(loss):
    @jax.jit
    def step(params, x):
        value, grads = jax.value_and_grad(loss)(params, x)
        return jax.tree.map(lambda w, g: w - 0.1 * jnp.sign(g), params, grads), value

    return step


def statuses(report):
    return [weight.status for weight in report.weights]


def culprits(report):
    return [finding.op for finding in report.failures]


def accumulated(loss):
    def step(params, x):
        def add(total, row):
            return jax.tree.map(jnp.add, total, jax.grad(loss)(params, row)), None

        return jax.lax.scan(add, jax.tree.map(jnp.zeros_like, params), x)[0]

    return step


def repeated(loss):
    return lambda params, x: jax.lax.scan(training(loss), params, x)[::-1]


def per_example(loss):
    return jax.vmap(jax.grad(loss), (None, 0))


def with_state_in_its_closure(loss):
    return lambda params, x: training(loss)(PARAMS, x)


STEPS = [
    training,
    jax.value_and_grad,
    accumulated,
    repeated,
    per_example,
    with_state_in_its_closure,
]


@pytest.mark.parametrize("make", STEPS)
@pytest.mark.parametrize("factor", [1.0, -3.0])
def test_a_whole_step(make, factor):
    report = tapecheck.audit(make(loss_with(scaled(factor))), PARAMS, X)
    assert statuses(report) == ["right" if factor == 1 else "wrong", "right"], report
    assert culprits(report) == ["the custom gradient rescale"] * (factor != 1)


@pytest.mark.parametrize("factor", [1.0, -3.0])
def test_a_train_state(factor):
    optax, states = map(pytest.importorskip, ["optax", "flax.training.train_state"])
    loss = loss_with(scaled(factor))
    state = states.TrainState.create(apply_fn=None, params=PARAMS, tx=optax.adam(0.1))
    step = jax.jit(lambda state, x: state.apply_gradients(grads=jax.grad(loss)(state.params, x)))
    assert statuses(tapecheck.audit(step, state, X)) == [
        "right" if factor == 1 else "wrong",
        "right",
    ]
    for share, status in [(1, "agrees"), (2, "disagrees")]:
        report = tapecheck.audit(
            step, state, X, against=lambda s, x, k=share: k * loss(s.params, x)
        )
        assert report.paths[-1].status == status


@pytest.mark.parametrize("derivative", [jax.grad, jax.jacfwd])
@pytest.mark.parametrize("factor", [1.0, 2.0])
def test_a_rule_that_only_an_inner_gradient_uses(factor, derivative):
    @jax.custom_jvp
    def rescale(x):
        return x

    rescale.defjvp(lambda xs, ts: (xs[0], ts[0] * factor))

    def residual(params, x):
        slopes = jax.vmap(derivative(lambda row: loss_with(jnp.sin)(params, rescale(row))))(x)
        return jnp.sum(slopes**2)

    for fn in (lambda params: residual(params, X), lambda params: training(residual)(params, X)):
        report = tapecheck.audit(fn, PARAMS)
        assert culprits(report) == ["the custom gradient rescale"] * (factor != 1), report


def test_weights_that_reach_the_loss_past_its_argument():
    def step(params, x, cut=lambda x: x):
        penalty = cut(jnp.sum(params["last"] ** 2))
        return jax.grad(lambda p: loss_with(jnp.sin)(p, x) + penalty)(params)

    report = tapecheck.audit(step, PARAMS, X)
    assert statuses(report) == ["right", "wrong"]
    assert "penalty = " in report.failures[0].code
    assert tapecheck.audit(lambda p, x: step(p, x, jax.lax.stop_gradient), PARAMS, X).ok


def test_a_step_that_logs_in_python():
    step = training(loss_with(scaled(2.0)))
    report = tapecheck.audit(lambda p, x: float(step(p, x)[1]), PARAMS, X)
    assert statuses(report) == ["wrong", "right"], report

    def twice(p, x):
        return training(loss_with(jnp.sin))(p, x) if float(step(p, x)[1]) else None

    assert set(statuses(tapecheck.audit(twice, PARAMS, X))) == {"undecided"}


def test_a_step_that_donates_deletes_nothing():
    params = jax.tree.map(jnp.array, PARAMS)
    step = jax.jit(training(loss_with(jnp.sin)), donate_argnums=0)
    ahead = step.lower(params, X).compile()
    step(jax.tree.map(jnp.array, PARAMS), X)
    for fn in (step, ahead):
        tapecheck.audit(lambda x, fn=fn: float(fn(params, X)[1]) * x.sum(), X)
    assert not params["first"].is_deleted()
    step(params, X)
    assert params["first"].is_deleted()


def test_a_rule_in_numpy_needs_no_compiler():
    sine = jax.custom_vjp(lambda x: jnp.sin(x))
    sine.defvjp(lambda x: (jnp.sin(x), x), lambda x, g: (np.cos(x) * np.asarray(g),))
    assert tapecheck.audit(loss_with(sine), PARAMS, X).ok


def test_a_head_that_only_the_rest_of_the_result_uses():
    report = tapecheck.audit(lambda p: (jnp.sum(p["first"]), {"value": p["last"]}), PARAMS)
    assert statuses(report) == ["right", "none"]
    zero = {"b": np.zeros((2, 2), "float32")}
    assert tapecheck.audit(lambda p: (jnp.sum(p["b"]), [jnp.linalg.norm(p["b"])]), zero).ok


def test_a_variance_that_cancels_inside_a_function_of_the_library():
    def loss(x):
        return jnp.sum(jax.nn.standardize(x) * jnp.arange(4) ** 2)

    # A later release may compute it otherwise, so the verdict is held to the error.
    for offset in (3, 3000):
        x = np.float32([0.1, -0.1, 0.6, 0.1]) + offset
        centred = jax.grad(loss)(x - offset)
        is_right = np.allclose(jax.grad(loss)(x), centred, atol=0.1 * abs(centred).max())
        assert tapecheck.audit(loss, jnp.array(x)).ok == is_right


def test_a_variance_that_cancels():
    def normalised(x):
        variance = jnp.maximum(0, jnp.mean(x**2) - jnp.mean(x) ** 2)
        return jnp.sum((x - jnp.mean(x)) * jax.lax.rsqrt(variance + 1e-6) * jnp.arange(4) ** 2)

    (finding,) = tapecheck.audit(normalised, jnp.array([3000, 3000.5, 2999.25, 3001])).failures
    assert "cancel" in finding.detail
    assert "variance = " in finding.code
    assert tapecheck.audit(normalised, jnp.array([3, 3.5, 2.25, 4])).ok


@pytest.mark.parametrize(
    "around",
    [
        lambda f, x: jax.lax.fori_loop(0, 2, lambda _, h: f(h), x),
        lambda f, x: jax.lax.scan(lambda h, row: (f(h + row), h), x, x, reverse=True)[0],
        lambda f, x: jax.lax.map(f, x),
        lambda f, x: jax.lax.switch(1, [jnp.sin, f], x),
        lambda f, x: jax.checkpoint(f)(x),
        lambda f, x: jax.lax.associative_scan(lambda a, b: f(a * b), x),
    ],
)
def test_each_higher_order_primitive_is_opened(around):
    report = tapecheck.audit(loss_with(lambda h: around(scaled(2.0), h)), PARAMS, X)
    assert culprits(report) == ["the custom gradient rescale"], report
    assert tapecheck.audit(loss_with(lambda h: around(jnp.sin, h)), PARAMS, X).ok


def test_an_implicit_solve_is_judged_through_the_whole_step():
    def solved(h):
        return jax.scipy.sparse.linalg.cg(lambda v: h @ h.T @ v + v, X, tol=1e-9)[0]

    report = tapecheck.audit(training(loss_with(solved)), PARAMS, X)
    assert statuses(report) == ["right", "right"], report


def test_only_a_param_of_nnx_is_a_weight():
    try:
        from flax import nnx
    except (ImportError, AttributeError):
        pytest.skip("NNX is missing, or lags behind this JAX")
    norm = nnx.BatchNorm(2, rngs=nnx.Rngs(0))
    report = tapecheck.audit(lambda model: jnp.sum(model(X) ** 3 * X), norm)
    assert report.ok, report
    assert len(report.weights) == 2


@pytest.mark.slow
def test_a_solve_of_diffrax_and_the_users_line():
    diffrax = pytest.importorskip("diffrax")

    def solved(rate, field):
        term = diffrax.ODETerm(lambda t, y, rate: -field(rate) * y)
        solution = diffrax.diffeqsolve(term, diffrax.Euler(), 0, 1, 0.25, 1.0, rate, max_steps=8)
        return solution.ys[0]

    assert statuses(tapecheck.audit(solved, jnp.array(0.7), jnp.sin)) == ["right"]
    (finding,) = tapecheck.audit(solved, jnp.array(0.7), scaled(2.0)).failures
    assert (finding.op, finding.file) == ("the custom gradient rescale", __file__)
    (finding,) = tapecheck.audit(solved, jnp.array(0.0), jnp.sqrt).failures
    assert finding.file == __file__
    assert "diffrax" in finding.inside


def test_a_defect_of_weights_is_not_named_without_them():
    report = tapecheck.audit(lambda x: jnp.sum(jax.nn.logsumexp(x, -1) - x[:, 0]), X)
    assert not report.defects


def test_the_cause_lies_in_what_the_op_was_given():
    (finding,) = tapecheck.audit(lambda t: t[jnp.array([0, 3])].sum(), jnp.ones(3)).failures
    assert "out of range" in finding.detail
    (finding,) = tapecheck.audit(lambda a: jnp.linalg.eigh(a)[1][0, 0], 4 * jnp.eye(2)).failures
    assert "eigenvalues tie" in finding.detail


def test_the_budget_ends_a_long_scan(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(clock.TimeBudget, "spent", property(lambda _: next(ticks) / 100))
    loss = loss_with(lambda h: jax.lax.fori_loop(0, 500, lambda _, y: jnp.sin(y), h))
    assert set(statuses(tapecheck.audit(loss, PARAMS, X, time=2))) == {"undecided"}
    assert next(ticks) < 240


@pytest.mark.slow
def test_on_two_logical_devices():
    run_apart("sharded", JAX_PLATFORMS="cpu", XLA_FLAGS="--xla_force_host_platform_device_count=2")
