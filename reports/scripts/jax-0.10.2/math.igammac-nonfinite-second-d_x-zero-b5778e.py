# math.igammac(a=2.0, x=0.0) in float64: the second derivative for x is nan, expected -1.0. Seen on
# jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(a, x):
    return [jax.scipy.special.gammaincc(a, x)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(a, x, cotangent0, d_x):
    sources = [x]
    first, second = gradient(lambda *at: gradient(lambda x: op(a, x), at, [cotangent0])[1], sources, [d_x])
    return op(a, x), first, second


def program(jax, a, x, cotangent0, d_x):
    return differentiate(*map(jnp.asarray, [a, x, cotangent0, d_x]))


a = np.array(2.0, "float64")
x = np.array(0.0, "float64")
cotangent0 = np.array(1.0, "float64")
d_x = np.array(1.0, "float64")
result = program(jax, a, x, cotangent0, d_x)
found = result[2][0]
expected = np.array(-1.0, "float64")
allowed = np.array(2.8e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
