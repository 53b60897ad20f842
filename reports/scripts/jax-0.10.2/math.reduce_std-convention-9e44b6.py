# math.reduce_std(x=[0.0, 0.0, 0.0]) in float64: the gradient with the script's weights is [nan,
# nan, nan] by convention: the one-sided derivatives of order 1 differ there. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp
from numpy import nan

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jnp.std(x)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, cotangent0):
    sources = [x]
    return gradient(op, sources, [cotangent0])


def program(jax, x, cotangent0):
    return differentiate(*map(jnp.asarray, [x, cotangent0]))


x = np.array([0.0, 0.0, 0.0], "float64")
cotangent0 = np.array(1.0, "float64")
result = program(jax, x, cotangent0)
# No answer is the right one. This fails for as long as the same one is given.
choice = [np.array([nan, nan, nan], "float64")]
found = [0 if g is None else g for g in result[1]]
found = [np.asarray(g).astype(complex) for g in found]
same = [np.allclose(g, c, rtol=0.01, equal_nan=True) for g, c in zip(found, choice)]
assert not all(same), f"the convention is {found}"
