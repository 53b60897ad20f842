"""Run apart, on two logical devices."""

import jax
import jax.numpy as jnp
import pytest
from jax.sharding import PartitionSpec as P

import tapecheck
from tapecheck.user.tests.test_steps_jax import PARAMS, X, culprits, loss_with, scaled, statuses

MESH = jax.make_mesh((2,), ("d",), axis_types=(jax.sharding.AxisType.Auto,))


def mapped(fn):
    return jax.jit(jax.shard_map(fn, mesh=MESH, in_specs=(P(), P("d")), out_specs=P()))


def mapped_loss(loss):
    return mapped(lambda params, x: jax.lax.psum(loss(params, x), "d"))


def mapped_step(loss):
    return mapped(jax.grad(loss))


def pmapped_step(loss, reduce=jax.lax.psum):
    step = lambda params, x: reduce(jax.grad(loss)(params, x), "d")  # noqa: E731
    return jax.pmap(step, "d", in_axes=(None, 0), out_axes=None)


@pytest.mark.parametrize("make", [mapped_loss, mapped_step, pmapped_step])
def test_as_outside_a_mesh(make):
    assert statuses(tapecheck.audit(make(loss_with(jnp.sin)), PARAMS, X))[:2] == ["right"] * 2
    report = tapecheck.audit(make(loss_with(scaled(2.0))), PARAMS, X)
    assert culprits(report) == ["the custom gradient rescale"], report
    report = tapecheck.audit(make(loss_with(lambda h: h * jax.lax.stop_gradient(h))), PARAMS, X)
    assert [finding.kind for finding in report.findings] == ["deliberate"], report


def test_a_mean_over_devices_of_a_summed_loss():
    loss = loss_with(jnp.sin)
    assert tapecheck.audit(pmapped_step(loss), PARAMS, X, against=loss).ok
    report = tapecheck.audit(pmapped_step(loss, jax.lax.pmean), PARAMS, X, against=loss)
    assert "0.5 times" in report.failures[0].detail


@pytest.mark.parametrize("factor", [1.0, 2.0])
def test_weights_with_their_sharding_in_their_types(factor):
    with jax.set_mesh(jax.make_mesh((2,), ("d",), axis_types=(jax.sharding.AxisType.Explicit,))):
        params = {"first": jax.device_put(X, P()), "last": jax.device_put(X, P(None, "d"))}
        report = tapecheck.audit(jax.jit(jax.grad(loss_with(scaled(factor)))), params, X)
    assert statuses(report) == ["right" if factor == 1 else "wrong", "right"], report
