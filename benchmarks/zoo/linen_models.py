"""Flax Linen models, each with a `TrainState` and a jitted step."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import optax
from flax import linen as nn
from flax.training.dynamic_scale import DynamicScale
from flax.training.train_state import TrainState

from . import data
from .jax_parts import threaded
from .step import identity


def cross_entropy(logits, labels):
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()


class ResNet(nn.Module):
    tap: Callable

    @nn.compact
    def __call__(self, x, train):
        conv = partial(nn.Conv, 8, (3, 3), use_bias=False)
        norm = partial(nn.BatchNorm, use_running_average=not train)
        x = nn.max_pool(nn.relu(norm()(conv()(x))), (2, 2), (2, 2))
        branch = self.tap(nn.relu(norm()(conv()(x))))
        x = nn.relu(x + norm()(conv()(branch)))
        return nn.Dense(data.CLASSES)(x.mean((1, 2)))


class StateWithStatistics(TrainState):
    batch_stats: dict


def resnet(seed, tap=identity):
    """Batch statistics that the step returns, and a state that it donates."""
    x, y = data.images(seed)
    model = ResNet(tap)
    variables = jax.jit(partial(model.init, train=False))(jax.random.key(seed), x)
    tx = optax.sgd(0.1, momentum=0.9, nesterov=True)
    state = StateWithStatistics.create(apply_fn=model.apply, tx=tx, **variables)

    @partial(jax.jit, donate_argnums=0)
    def step(state, x, y):
        def loss_of(params):
            variables = {"params": params, "batch_stats": state.batch_stats}
            logits, updated = state.apply_fn(variables, x, train=True, mutable="batch_stats")
            return cross_entropy(logits, y), updated

        (loss, updated), grads = jax.value_and_grad(loss_of, has_aux=True)(state.params)
        return state.apply_gradients(grads=grads, batch_stats=updated["batch_stats"]), loss

    return threaded(step, [state], [x, y])


class Decoder(nn.Module):
    @nn.compact
    def __call__(self, h, mask):
        attention = nn.MultiHeadDotProductAttention(
            2, dropout_rate=0.1, deterministic=False, dtype=h.dtype
        )
        h += attention(nn.LayerNorm(dtype=h.dtype)(h), mask=mask)
        wide = nn.gelu(nn.Dense(32, dtype=h.dtype)(nn.LayerNorm(dtype=h.dtype)(h)))
        return h + nn.Dropout(0.1, deterministic=False)(nn.Dense(16, dtype=h.dtype)(wide)), None


class GPT(nn.Module):
    tap: Callable

    @nn.compact
    def __call__(self, tokens):
        table = nn.Embed(data.WORDS, 16, dtype=jnp.bfloat16)
        positions = self.param("positions", nn.initializers.normal(0.02), (tokens.shape[1], 16))
        blocks = nn.scan(
            Decoder,
            variable_axes={"params": 0},
            split_rngs={"params": True, "dropout": True},
            in_axes=nn.broadcast,
            length=2,
        )
        h, _ = blocks()(table(tokens) + positions.astype(jnp.bfloat16), nn.make_causal_mask(tokens))
        return table.attend(nn.LayerNorm(dtype=jnp.bfloat16)(self.tap(h))).astype(jnp.float32)


def gpt(seed, tap=identity):
    """A causal language model in bfloat16: `nn.scan` over layers, dropout and tied embeddings."""
    tokens, following = data.text(seed)
    model = GPT(tap)
    first, second, key = jax.random.split(jax.random.key(seed), 3)
    params = jax.jit(model.init)({"params": first, "dropout": second}, tokens)["params"]
    schedule = optax.cosine_decay_schedule(1e-3, 100)
    tx = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(schedule))

    @jax.jit
    def step(state, key, tokens, following):
        key, masks = jax.random.split(key)

        def loss_of(params):
            logits = state.apply_fn({"params": params}, tokens, rngs={"dropout": masks})
            return cross_entropy(logits, following)

        loss, grads = jax.value_and_grad(loss_of)(state.params)
        return state.apply_gradients(grads=grads), key, loss

    state = TrainState.create(apply_fn=model.apply, params=params, tx=tx)
    return threaded(step, [state, key], [tokens, following])


class Reader(nn.Module):
    tap: Callable

    @nn.compact
    def __call__(self, tokens):
        embedded = nn.Embed(data.WORDS, 8)(tokens)
        rnn = nn.RNN(nn.OptimizedLSTMCell(8), return_carry=True)
        (_, last), _ = rnn(embedded, seq_lengths=(tokens > 0).sum(1))
        return nn.Dense(data.CLASSES)(self.tap(last))


def lstm(seed, tap=identity):
    """A classifier of sentences of several lengths."""
    tokens, labels = data.sentences(seed)
    model = Reader(tap)
    params = jax.jit(model.init)(jax.random.key(seed), tokens)["params"]

    @jax.jit
    def step(state, tokens, labels):
        def loss_of(params):
            return cross_entropy(state.apply_fn({"params": params}, tokens), labels)

        loss, grads = jax.value_and_grad(loss_of)(state.params)
        return state.apply_gradients(grads=grads), loss

    state = TrainState.create(apply_fn=model.apply, params=params, tx=optax.adam(1e-3))
    return threaded(step, [state], [tokens, labels])


class Mixing(nn.Module):
    tap: Callable = identity

    @nn.compact
    def __call__(self, h):
        h += nn.Dense(h.shape[1])(nn.RMSNorm()(h).swapaxes(1, 2)).swapaxes(1, 2)
        return h + nn.Dense(h.shape[2])(self.tap(nn.silu(nn.Dense(16)(nn.RMSNorm()(h)))))


class Mixer(nn.Module):
    tap: Callable
    remat: bool

    @nn.compact
    def __call__(self, x):
        block = nn.remat(Mixing) if self.remat else Mixing
        h = nn.Conv(8, (4, 4), 4)(x).reshape(len(x), -1, 8)
        h = block(name="second")(block(self.tap, name="first")(h))
        return nn.Dense(data.CLASSES)(h.mean(1))


def remat(seed, tap=identity):
    """A mixer of patches, whose blocks `nn.remat` computes again in the backward pass."""
    x, y = data.images(seed)
    model = Mixer(tap, remat=True)
    params = jax.jit(model.init)(jax.random.key(seed), x)["params"]

    @jax.jit
    def step(state, x, y):
        def loss_of(params):
            return cross_entropy(state.apply_fn({"params": params}, x), y)

        loss, grads = jax.value_and_grad(loss_of)(state.params)
        return state.apply_gradients(grads=grads), loss

    def plain(state, x, y):
        return cross_entropy(Mixer(tap, remat=False).apply({"params": state.params}, x), y)

    state = TrainState.create(apply_fn=model.apply, params=params, tx=optax.sgd(0.1))
    return threaded(step, [state], [x, y], against=plain)


class Denoiser(nn.Module):
    tap: Callable

    @nn.compact
    def __call__(self, x, time):
        angles = time[:, None] * 2.0 ** jnp.arange(4)
        clock = nn.Dense(8, dtype=jnp.float16)(jnp.hstack([jnp.sin(angles), jnp.cos(angles)]))
        h = nn.Conv(8, (3, 3), dtype=jnp.float16)(x) + clock[:, None, None]
        h = self.tap(nn.silu(nn.GroupNorm(2, dtype=jnp.float16)(h)))
        return nn.Conv(x.shape[-1], (3, 3), dtype=jnp.float16)(h).astype(jnp.float32)


def denoiser(seed, tap=identity):
    """A diffusion model in float16. `DynamicScale` takes the gradient, and may skip the update."""
    x, _ = data.images(seed, count=4)
    model = Denoiser(tap)
    first, key = jax.random.split(jax.random.key(seed))
    params = jax.jit(model.init)(first, x, jnp.zeros(len(x)))["params"]

    @jax.jit
    def step(state, scale, key, x):
        key, for_time, for_noise = jax.random.split(key, 3)
        time, noise = jax.random.uniform(for_time, [len(x)]), jax.random.normal(for_noise, x.shape)
        angle = jnp.pi / 2 * time[:, None, None, None]
        noisy = jnp.cos(angle) * x + jnp.sin(angle) * noise

        def loss_of(params):
            return optax.squared_error(
                state.apply_fn({"params": params}, noisy, time), noise
            ).mean()

        scale, finite, loss, grads = scale.value_and_grad(loss_of)(state.params)
        state = jax.tree.map(partial(jnp.where, finite), state.apply_gradients(grads=grads), state)
        return state, scale, key, loss

    state = TrainState.create(apply_fn=model.apply, params=params, tx=optax.adam(1e-3))
    return threaded(step, [state, DynamicScale(scale=jnp.float32(4096)), key], [x])
