"""Equinox models, whose leaves hold functions and integers beside their weights."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from . import data
from .jax_parts import threaded
from .step import identity


def minimising(loss_of, model, batch):
    """Adam on `loss_of(model, *batch)`, with the filtered transformations."""
    optimizer = optax.adam(1e-3)

    @eqx.filter_jit
    def step(model, opt_state, *batch):
        loss, grads = eqx.filter_value_and_grad(loss_of)(model, *batch)
        updates, opt_state = optimizer.update(grads, opt_state)
        return eqx.apply_updates(model, updates), opt_state, loss

    return threaded(step, [model, optimizer.init(eqx.filter(model, eqx.is_inexact_array))], batch)


class ConvNet(eqx.Module):
    conv: eqx.nn.Conv2d
    norm: eqx.nn.BatchNorm
    pool: eqx.nn.MaxPool2d
    dropout: eqx.nn.Dropout
    head: eqx.nn.Linear
    tap: Callable

    def __init__(self, tap, key):
        first, second = jax.random.split(key)
        self.conv = eqx.nn.Conv2d(3, 4, 3, use_bias=False, key=first)
        self.norm = eqx.nn.BatchNorm(4, "batch", mode="batch")
        self.pool = eqx.nn.MaxPool2d(2, 2)
        self.dropout = eqx.nn.Dropout(0.2)
        self.head = eqx.nn.Linear(4 * 3 * 3, data.CLASSES, key=second)
        self.tap = tap

    def __call__(self, image, state, key):
        h, state = self.norm(self.conv(image), state)
        h = self.pool(self.tap(jax.nn.relu(h)))
        return self.head(self.dropout(h.ravel(), key=key)), state


def convnet(seed, tap=identity):
    """A classifier of one image under `vmap`, whose batch normalisation has an `eqx.nn.State`."""
    x, y = data.images(seed)
    first, key = jax.random.split(jax.random.key(seed))
    model, state = eqx.nn.make_with_state(ConvNet)(tap, first)
    optimizer = optax.adamw(1e-3)

    def loss_of(model, state, keys, x, y):
        logits, state = jax.vmap(model, (0, None, 0), (0, None), axis_name="batch")(x, state, keys)
        return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean(), state

    @eqx.filter_jit
    def step(model, state, opt_state, key, x, y):
        keys = jax.random.split(key, len(x) + 1)
        gradient = eqx.filter_value_and_grad(loss_of, has_aux=True)
        (loss, state), grads = gradient(model, state, keys[1:], x, y)
        updates, opt_state = optimizer.update(grads, opt_state, eqx.filter(model, eqx.is_array))
        return eqx.apply_updates(model, updates), state, opt_state, keys[0], loss

    opt_state = optimizer.init(eqx.filter(model, eqx.is_array))
    return threaded(step, [model, state, opt_state, key], [x.transpose(0, 3, 1, 2), y])


class Predictor(eqx.Module):
    table: eqx.nn.Embedding
    cell: eqx.nn.GRUCell
    head: eqx.nn.Linear
    tap: Callable = eqx.field(static=True)

    def __call__(self, tokens):
        def advance(h, token):
            h = self.cell(self.tap(self.table(token)), h)
            return h, self.head(h)

        return jax.lax.scan(advance, jnp.zeros(self.cell.hidden_size), tokens)[1]


def gru(seed, tap=identity):
    """A recurrent language model: `scan` within `vmap`."""
    keys = jax.random.split(jax.random.key(seed), 3)
    model = Predictor(
        eqx.nn.Embedding(data.WORDS, 8, key=keys[0]),
        eqx.nn.GRUCell(8, 8, key=keys[1]),
        eqx.nn.Linear(8, data.WORDS, key=keys[2]),
        tap,
    )

    def loss_of(model, tokens, following):
        logits = jax.vmap(model)(tokens)
        return optax.softmax_cross_entropy_with_integer_labels(logits, following).mean()

    return minimising(loss_of, model, data.text(seed))


def pinn(seed, tap=identity):
    """Poisson's equation on a square, with the Laplacian from `jax.hessian`."""
    first, second = jax.random.split(jax.random.key(seed))
    model = eqx.nn.Sequential(
        [
            eqx.nn.MLP(2, 12, 12, 1, jnp.tanh, jnp.tanh, key=first),
            eqx.nn.Lambda(tap),
            eqx.nn.Linear(12, "scalar", key=second),
        ]
    )

    def loss_of(model, points):
        def solution(point):  # It is zero on the boundary.
            return model(point) * jnp.prod(point * (1 - point))

        def residual(point):
            return jnp.trace(jax.hessian(solution)(point)) + jnp.prod(jnp.sin(jnp.pi * point))

        return jnp.mean(jax.vmap(residual)(points) ** 2)

    return minimising(loss_of, model, [np.random.default_rng(seed).random((16, 2), "float32")])


class Operator(eqx.Module):
    lift: eqx.nn.Conv1d
    modes: jax.Array  # Real and imaginary parts.
    project: eqx.nn.Conv1d
    tap: Callable

    def __call__(self, field):
        h = self.lift(field)
        low = jnp.fft.rfft(h)[:, : self.modes.shape[-1]]
        mixed = jnp.einsum("ik,iok->ok", low, jax.lax.complex(*self.modes))
        return self.project(self.tap(jax.nn.gelu(h + jnp.fft.irfft(mixed, h.shape[1]))))


def fourier(seed, tap=identity):
    """A Fourier neural operator, whose activations are complex between two transforms."""
    keys = jax.random.split(jax.random.key(seed), 3)
    model = Operator(
        eqx.nn.Conv1d(1, 4, 1, key=keys[0]),
        jax.random.normal(keys[1], (2, 4, 4, 5)) / 4,
        eqx.nn.Conv1d(4, 1, 1, key=keys[2]),
        tap,
    )

    def loss_of(model, before, after):
        errors = jnp.linalg.norm(jax.vmap(model)(before) - after, axis=-1)
        return jnp.mean(errors / jnp.linalg.norm(after, axis=-1))

    fields = data.normal(seed, 4, 1, 16)
    return minimising(loss_of, model, [fields, (fields + np.roll(fields, 1, -1)) / 2])
