# sort(x=[0.75, 0.75, 0.75], direction='ASCENDING') in float32: the gradient with the script's
# weights is [2.0, -1.5, 1.375] by convention: the one-sided derivatives of order 1 differ there.
# Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jnp.sort(x, -1, descending=False)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, cotangent0):
    sources = [x]
    return gradient(op, sources, [cotangent0])


def program(jax, x, cotangent0):
    return differentiate(*map(jnp.asarray, [x, cotangent0]))


x = np.array([0.75, 0.75, 0.75], "float32")
cotangent0 = np.array([2.0, -1.5, 1.375], "float32")
result = program(jax, x, cotangent0)
# No answer is the right one. This fails for as long as the same one is given.
choice = [np.array([2.0, -1.5, 1.375], "float64")]
found = [0 if g is None else g for g in result[1]]
found = [np.asarray(g).astype(complex) for g in found]
same = [np.allclose(g, c, rtol=0.01, equal_nan=True) for g, c in zip(found, choice)]
assert not all(same), f"the convention is {found}"
