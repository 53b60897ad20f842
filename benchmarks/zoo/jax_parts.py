"""What the JAX steps share."""

import jax
import jax.numpy as jnp
import numpy as np

from .step import Step


def arrays(tree):
    """Copies of a pytree's arrays and integers, with each random key as its bits."""

    def copy(x):
        is_key = isinstance(x, jax.Array) and jnp.issubdtype(x.dtype, jax.dtypes.prng_key)
        return np.array(jax.random.key_data(x) if is_key else x)

    return [copy(x) for x in jax.tree.leaves(tree) if isinstance(x, jax.Array | np.ndarray | int)]


def threaded(fn, carried, batch, against=None):
    """A step `fn(*carried, *batch)` that returns the next `carried`, and last its loss."""

    def train():
        *following, loss = jax.block_until_ready(fn(*step.args))
        step.args = (*following, *step.args[len(carried) :])
        return float(np.mean(loss))  # `pmap` gives one for each device.

    def state():
        return arrays(step.args[: len(carried)])

    step = Step(fn, (*carried, *map(jnp.asarray, batch)), train, state, against)
    return step


def dense_weights(key, inputs, outputs):
    return {"w": jax.random.normal(key, (inputs, outputs)) / inputs**0.5, "b": jnp.zeros(outputs)}


def dense(weights, x):
    return x @ weights["w"] + weights["b"]
