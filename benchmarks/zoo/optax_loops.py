"""JAX with no library of layers: dictionaries of weights, and optax."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from . import data
from .jax_parts import dense, dense_weights, threaded
from .step import identity


def minimising(loss_of, params, optimizer, batch):
    @jax.jit
    def step(params, opt_state, *batch):
        loss, grads = jax.value_and_grad(loss_of)(params, *batch)
        updates, opt_state = optimizer.update(grads, opt_state, params)
        return optax.apply_updates(params, updates), opt_state, loss

    return threaded(step, [params, optimizer.init(params)], batch)


def factorisation(seed, tap=identity):
    """Ratings from two tables. Under `MultiSteps`, only every second step moves the weights."""
    first, second = jax.random.split(jax.random.key(seed))
    params = {
        "users": 0.3 * jax.random.normal(first, (data.USERS, 4)),
        "items": 0.3 * jax.random.normal(second, (data.ITEMS, 4)),
        "popularity": jnp.zeros(data.ITEMS),
        "mean": jnp.float32(3),
    }

    def loss_of(params, users, items, stars):
        user, item = params["users"][users], params["items"][items]
        predicted = params["mean"] + params["popularity"][items] + tap(user * item).sum(1)
        return optax.huber_loss(predicted, stars).mean() + 0.01 * jnp.mean(user**2 + item**2)

    optimizer = optax.MultiSteps(optax.chain(optax.clip(0.1), optax.adagrad(0.1)), 2)
    return minimising(loss_of, params, optimizer, data.ratings(seed))


def accumulation(seed, tap=identity):
    """Attention under `jax.checkpoint`, with the gradients of four parts added up by `scan`."""
    keys = jax.random.split(jax.random.key(seed), 3)
    params = {
        "table": jax.random.normal(keys[0], (data.WORDS, 8)),
        "attention": dense_weights(keys[1], 8, 24),
        "head": dense_weights(keys[2], 8, data.WORDS),
    }
    optimizer = optax.sgd(0.1, momentum=0.9)

    def attend(weights, h):
        heads = dense(weights, h).reshape(*h.shape[:2], 6, 4)
        return jax.nn.dot_product_attention(*jnp.split(heads, 3, 2), is_causal=True).reshape(
            h.shape
        )

    def loss_of(params, tokens, following, attend=attend):
        h = params["table"][tokens]
        logits = dense(params["head"], h + tap(attend(params["attention"], h)))
        return optax.softmax_cross_entropy_with_integer_labels(logits, following).mean()

    @jax.jit
    def step(params, opt_state, tokens, following):
        def add(sums, part):
            loss, grads = jax.value_and_grad(loss_of)(params, *part, jax.checkpoint(attend))
            return jax.tree.map(lambda total, g: total + g / 4, sums, grads), loss

        parts = [x.reshape(4, -1, x.shape[1]) for x in (tokens, following)]
        grads, losses = jax.lax.scan(add, jax.tree.map(jnp.zeros_like, params), parts)
        updates, opt_state = optimizer.update(grads, opt_state)
        return optax.apply_updates(params, updates), opt_state, losses.mean()

    def plain(params, opt_state, tokens, following):
        return loss_of(params, tokens, following)

    return threaded(step, [params, optimizer.init(params)], data.text(seed, count=8), plain)


def graph(seed, tap=identity):
    """Messages along the bonds of two molecules, with the weights cast to bfloat16 in the loss."""
    keys = jax.random.split(jax.random.key(seed), 3)
    params = {
        "message": dense_weights(keys[0], 8, 8),
        "update": dense_weights(keys[1], 12, 8),
        "energy": dense_weights(keys[2], 8, 1),
    }
    molecule = np.arange(10, dtype="int32") // 5
    bonds = np.random.default_rng(seed).integers(0, 5, (2, 20), "int32") + 5 * molecule.repeat(2)

    def loss_of(params, atoms, senders, receivers, molecule, energies):
        half, atoms = jax.tree.map(lambda x: x.astype(jnp.bfloat16), (params, atoms))
        pairs = jnp.hstack([atoms[senders], atoms[receivers]])
        messages = tap(jax.nn.silu(dense(half["message"], pairs)))
        received = jax.ops.segment_sum(messages, receivers, len(atoms))
        h = jax.nn.silu(dense(half["update"], jnp.hstack([atoms, received])))
        each = dense(params["energy"], h.astype(jnp.float32))[:, 0]
        return optax.l2_loss(jax.ops.segment_sum(each, molecule, len(energies)), energies).mean()

    optimizer = optax.apply_if_finite(
        optax.chain(optax.clip_by_global_norm(1), optax.lion(1e-3)), 3
    )
    batch = [data.normal(seed, 10, 4), *bonds, molecule, data.normal(seed + 1, 2)]
    return minimising(loss_of, params, optimizer, batch)
