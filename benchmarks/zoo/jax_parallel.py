"""One classifier, trained in four ways on two logical CPUs."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from . import data
from .jax_parts import dense, dense_weights, threaded
from .step import identity

OPTIMIZER = optax.sgd(0.1, momentum=0.9)


def classifier(seed, tap):
    """Its weights, its loss, and that loss as a function of a step's arguments."""
    first, second = jax.random.split(jax.random.key(seed))
    params = {
        "hidden": dense_weights(first, 48, 16),
        "head": dense_weights(second, 16, data.CLASSES),
    }

    def loss_of(params, x, y):
        h = tap(jax.nn.gelu(dense(params["hidden"], x.reshape(*y.shape, -1))))
        return optax.softmax_cross_entropy_with_integer_labels(dense(params["head"], h), y).mean()

    return params, loss_of, lambda params, opt_state, x, y: loss_of(params, x, y)


def two_devices(axis):
    if jax.device_count() < 2:
        raise RuntimeError(
            "This step needs two devices: set its entry's `env` before importing JAX."
        )
    return Mesh(np.array(jax.devices()[:2]), (axis,))


def shard_map(seed, tap=identity):
    """Data parallelism: each device takes the gradient of the mean of both devices' losses."""
    params, loss_of, plain = classifier(seed, tap)
    mesh = two_devices("data")

    @jax.jit
    @partial(jax.shard_map, mesh=mesh, in_specs=(P(), P(), P("data"), P("data")), out_specs=P())
    def step(params, opt_state, x, y):
        loss, grads = jax.value_and_grad(lambda p: jax.lax.pmean(loss_of(p, x, y), "data"))(params)
        updates, opt_state = OPTIMIZER.update(grads, opt_state)
        return optax.apply_updates(params, updates), opt_state, loss

    carried = jax.device_put((params, OPTIMIZER.init(params)), NamedSharding(mesh, P()))
    batch = jax.device_put(data.images(seed, side=4), NamedSharding(mesh, P("data")))
    return threaded(step, carried, batch, against=plain)


def pmap(seed, tap=identity):
    """Data parallelism: each device takes its own gradient, and `pmean` averages them."""
    params, loss_of, plain = classifier(seed, tap)
    two_devices("data")

    @partial(jax.pmap, axis_name="data", in_axes=(None, None, 0, 0), out_axes=(None, None, 0))
    def step(params, opt_state, x, y):
        loss, grads = jax.value_and_grad(loss_of)(params, x, y)
        updates, opt_state = OPTIMIZER.update(jax.lax.pmean(grads, "data"), opt_state)
        return optax.apply_updates(params, updates), opt_state, loss

    batch = [jnp.reshape(x, (2, -1, *x.shape[1:])) for x in data.images(seed, side=4)]
    return threaded(step, [params, OPTIMIZER.init(params)], batch, against=plain)


def pmap_replicated(seed, tap=identity):
    """As `pmap`, but the state has a leading axis that holds a copy for each device.

    It has no `against`: a plain loss would read one copy, and give the other no gradient.
    """
    params, loss_of, _ = classifier(seed, tap)
    two_devices("data")

    @partial(jax.pmap, axis_name="data")
    def step(params, opt_state, x, y):
        loss, grads = jax.lax.pmean(jax.value_and_grad(loss_of)(params, x, y), "data")
        updates, opt_state = OPTIMIZER.update(grads, opt_state)
        return optax.apply_updates(params, updates), opt_state, loss

    carried = jax.tree.map(lambda x: jnp.stack([x, x]), (params, OPTIMIZER.init(params)))
    batch = [jnp.reshape(x, (2, -1, *x.shape[1:])) for x in data.images(seed, side=4)]
    return threaded(step, carried, batch)


def sharded_weights(seed, tap=identity):
    """Tensor parallelism: each device holds half of the hidden units, and `jit` does the rest."""
    params, loss_of, plain = classifier(seed, tap)
    mesh = two_devices("model")
    specs = {
        "hidden": {"w": P(None, "model"), "b": P("model")},
        "head": {"w": P("model"), "b": P()},
    }
    params = jax.device_put(params, jax.tree.map(partial(NamedSharding, mesh), specs))

    @jax.jit
    def step(params, opt_state, x, y):
        loss, grads = jax.value_and_grad(loss_of)(params, x, y)
        updates, opt_state = OPTIMIZER.update(grads, opt_state)
        return optax.apply_updates(params, updates), opt_state, loss

    return threaded(step, [params, OPTIMIZER.init(params)], data.images(seed, side=4), plain)
