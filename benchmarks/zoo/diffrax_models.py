"""Differential equations that diffrax solves, differentiated by its default adjoint."""

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from . import data
from .equinox_models import minimising
from .step import identity


def neural_ode(seed, tap=identity):
    """A learned vector field, with adaptive steps and a batch of starting points.

    diffrax takes no gradient through its choice of steps. So the gradient is that of the loss on
    those steps, which differs from the loss's own by about the solver's error.
    """
    field = eqx.nn.MLP(2, 2, 8, 1, jnp.tanh, key=jax.random.key(seed))
    times, starts = np.linspace(0, 1, 4, dtype="float32"), data.normal(seed, 3, 2)
    spirals = (starts @ [1, 1j])[:, None] * np.exp((2j - 0.2) * times)

    def loss_of(field, times, paths):
        def solve(start):
            return diffrax.diffeqsolve(
                diffrax.ODETerm(lambda t, y, field: tap(field(y))),
                diffrax.Tsit5(),
                times[0],
                times[-1],
                dt0=0.1,
                y0=start,
                args=field,
                saveat=diffrax.SaveAt(ts=times),
                stepsize_controller=diffrax.PIDController(rtol=1e-4, atol=1e-6),
            ).ys

        return jnp.mean((jax.vmap(solve)(paths[:, 0]) - paths) ** 2)

    paths = np.stack([spirals.real, spirals.imag], -1).astype("float32")
    return minimising(loss_of, field, [times, paths])


def epidemic(seed, tap=identity):
    """The rates and the first cases of an epidemic, fitted to counts with steps of one size."""
    logs = np.log(np.float32([1.5, 0.4, 0.02])) + 0.1 * data.normal(seed, 3)
    params = dict(zip(["contact", "recovery", "first"], jnp.asarray(logs), strict=True))
    counts = np.random.default_rng(seed).poisson([5, 12, 25, 35]).astype("float32")

    def change(t, y, rates):
        (susceptible, infected), (contact, recovery) = y, rates
        cases = tap(contact * susceptible * infected)
        return -cases, cases - recovery * infected

    def loss_of(params, counts):
        first = jnp.exp(params["first"])
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(change),
            diffrax.Heun(),
            0.0,
            4.0,
            dt0=0.25,
            y0=(1 - first, first),
            args=(jnp.exp(params["contact"]), jnp.exp(params["recovery"])),
            saveat=diffrax.SaveAt(ts=jnp.arange(1.0, 5.0)),
        )
        return -jax.scipy.stats.poisson.logpmf(counts, 100 * solution.ys[1]).mean()

    return minimising(loss_of, params, [counts])
