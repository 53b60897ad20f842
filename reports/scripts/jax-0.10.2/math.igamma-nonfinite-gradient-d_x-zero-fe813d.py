# math.igamma(a=1.0, x=0.0) in float64: the gradient for x is nan, expected 1.0. Seen on
# jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(a, x):
    return [jax.scipy.special.gammainc(a, x)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(a, x, cotangent0):
    sources = [x]
    return gradient(lambda x: op(a, x), sources, [cotangent0])


def program(jax, a, x, cotangent0):
    return differentiate(*map(jnp.asarray, [a, x, cotangent0]))


a = np.array(1.0, "float64")
x = np.array(0.0, "float64")
cotangent0 = np.array(1.0, "float64")
result = program(jax, a, x, cotangent0)
found = result[1][0]
expected = np.array(1.0, "float64")
allowed = np.array(1.4e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
