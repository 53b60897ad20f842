"""Flax NNX models, which their steps update in place."""

import jax
import jax.numpy as jnp
import optax
from flax import nnx

from . import data
from .jax_parts import arrays
from .step import Step, identity


def in_place(fn, objects, batch):
    """A step `fn(*objects, *batch)` that changes its `objects`, and returns its loss."""
    args = (*objects, *map(jnp.asarray, batch))

    def train():
        return float(fn(*args))  # The loss and the updates come from one compiled call.

    return Step(fn, args, train, lambda: arrays(nnx.state(objects)))


def cross_entropy(logits, labels):
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()


class ConvNet(nnx.Module):
    def __init__(self, tap, rngs):
        self.tap = tap
        self.conv = nnx.Conv(3, 8, (3, 3), use_bias=False, rngs=rngs)
        self.norm = nnx.BatchNorm(8, rngs=rngs)
        self.dropout = nnx.Dropout(0.2, rngs=rngs)
        self.head = nnx.Linear(4 * 4 * 8, data.CLASSES, rngs=rngs)

    def __call__(self, x):
        h = nnx.avg_pool(self.tap(nnx.relu(self.norm(self.conv(x)))), (2, 2), (2, 2))
        return self.head(self.dropout(h.reshape(len(x), -1)))


def convnet(seed, tap=identity):
    """A classifier whose batch statistics, dropout seed and metric change as it runs."""
    model = ConvNet(tap, nnx.Rngs(seed))
    optimizer = nnx.Optimizer(model, optax.adamw(1e-3), wrt=nnx.Param)

    @nnx.jit
    def step(model, optimizer, accuracy, x, y):
        def loss_of(model):
            logits = model(x)
            return cross_entropy(logits, y), logits

        (loss, logits), grads = nnx.value_and_grad(loss_of, has_aux=True)(model)
        optimizer.update(model, grads)
        accuracy.update(logits=logits, labels=y)
        return loss

    return in_place(step, (model, optimizer, nnx.metrics.Accuracy()), data.images(seed))


class Adapted(nnx.Module):
    def __init__(self, tap, rngs):
        half = {"dtype": jnp.bfloat16, "rngs": rngs}
        # As after some training. The second factor starts at zero, and then the first has no slope.
        low_rank = {"lora_rank": 2, "b_initializer": nnx.initializers.normal(0.1)}
        self.tap = tap
        self.table = nnx.Embed(data.WORDS, 16, **half)
        self.attention = nnx.MultiHeadAttention(2, 16, decode=False, **half)
        self.norm = nnx.RMSNorm(16, **half)
        self.up = nnx.LoRA(
            16, out_features=32, base_module=nnx.Linear(16, 32, **half), **low_rank, **half
        )
        self.down = nnx.LoRA(
            32, out_features=16, base_module=nnx.Linear(32, 16, **half), **low_rank, **half
        )

    def __call__(self, tokens):
        h = self.table(tokens)
        h += self.attention(h, mask=nnx.make_causal_mask(tokens))
        h += self.down(self.tap(nnx.gelu(self.up(self.norm(h)))))
        return self.table.attend(h).astype(jnp.float32)


def lora(seed, tap=identity):
    """A language model in bfloat16, of which a filter trains only the low-rank adapters."""
    model = Adapted(tap, nnx.Rngs(seed))
    optimizer = nnx.Optimizer(model, optax.adam(1e-3), wrt=nnx.LoRAParam)

    @nnx.jit
    def step(model, optimizer, tokens, following):
        def loss_of(model):
            return cross_entropy(model(tokens), following)

        loss, grads = nnx.value_and_grad(loss_of, argnums=nnx.DiffState(0, nnx.LoRAParam))(model)
        optimizer.update(model, grads)
        return loss

    return in_place(step, (model, optimizer), data.text(seed))


class Autoencoder(nnx.Module):
    def __init__(self, tap, rngs):
        self.tap = tap
        self.encode = nnx.Sequential(
            nnx.Linear(36, 16, rngs=rngs), nnx.elu, nnx.Linear(16, 6, rngs=rngs)
        )
        self.widen = nnx.Linear(3, 16, rngs=rngs)
        self.paint = nnx.Linear(16, 36, rngs=rngs)

    def __call__(self, x, key):
        mean, log_scale = jnp.split(self.encode(x), 2, axis=1)
        code = mean + jnp.exp(log_scale) * jax.random.normal(key, mean.shape)
        divergence = ((mean**2 + jnp.expm1(2 * log_scale)) / 2 - log_scale).sum(1)
        return self.paint(self.tap(nnx.elu(self.widen(code)))), divergence


def vae(seed, tap=identity):
    """A variational autoencoder, whose step draws from an `nnx.Rngs` that it is given."""
    model = Autoencoder(tap, nnx.Rngs(seed))
    optimizer = nnx.Optimizer(model, optax.adam(1e-3), wrt=nnx.Param)

    def loss_of(model, rngs, x):
        logits, divergence = model(x, rngs.noise())
        return (optax.sigmoid_binary_cross_entropy(logits, x).sum(1) + divergence).mean()

    @nnx.jit
    def step(model, optimizer, rngs, x):
        loss, grads = nnx.value_and_grad(loss_of)(model, rngs, x)
        optimizer.update(model, grads)
        return loss

    return in_place(step, (model, optimizer, nnx.Rngs(noise=seed + 1)), [data.binary_images(seed)])
