"""Stochastic variational inference in NumPyro. The step is `SVI.update`, jitted."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions as dist
from numpyro.infer import SVI, Trace_ELBO, TraceMeanField_ELBO
from numpyro.infer.autoguide import AutoNormal

from . import data
from .jax_parts import dense, dense_weights, threaded
from .step import identity


def updating(svi, seed, batch):
    return threaded(jax.jit(svi.update), [svi.init(jax.random.PRNGKey(seed), *batch)], batch)


def hierarchical(seed, tap=identity):
    """A regression with an intercept for each of four groups, and an automatic guide."""

    def model(groups, x, y):
        spread = numpyro.sample("spread", dist.HalfNormal(1.0))
        noise = numpyro.sample("noise", dist.Gamma(2.0, 2.0))
        slopes = numpyro.sample("slopes", dist.Normal().expand([2]).to_event(1))
        with numpyro.plate("groups", 4):
            intercepts = numpyro.sample("intercepts", dist.Normal(0.0, spread))
        with numpyro.plate("points", len(y)):
            numpyro.sample(
                "y", dist.StudentT(4.0, tap(intercepts[groups] + x @ slopes), noise), obs=y
            )

    x, y = data.curve(seed)
    svi = SVI(model, AutoNormal(model), numpyro.optim.Adam(0.01), Trace_ELBO(num_particles=2))
    return updating(svi, seed, [np.arange(len(x), dtype="int32") % 4, x, y[:, 0]])


def vae(seed, tap=identity):
    """A variational autoencoder, with its encoder as the guide and an exact divergence."""
    keys = jax.random.split(jax.random.key(seed), 3)
    encoder = dense_weights(keys[0], 36, 6)
    decoder = [dense_weights(keys[1], 3, 16), dense_weights(keys[2], 16, 36)]

    def model(images):
        widen, paint = numpyro.param("decoder", decoder)
        with numpyro.plate("images", len(images)):
            code = numpyro.sample("code", dist.Normal(jnp.zeros(3)).to_event(1))
            logits = dense(paint, tap(jax.nn.softplus(dense(widen, code))))
            numpyro.sample("pixels", dist.Bernoulli(logits=logits).to_event(1), obs=images)

    def guide(images):
        mean, log_scale = jnp.split(dense(numpyro.param("encoder", encoder), images), 2, axis=1)
        with numpyro.plate("images", len(images)):
            numpyro.sample("code", dist.Normal(mean, jnp.exp(log_scale)).to_event(1))

    svi = SVI(model, guide, numpyro.optim.ClippedAdam(1e-3), TraceMeanField_ELBO())
    return updating(svi, seed, [data.binary_images(seed)])
