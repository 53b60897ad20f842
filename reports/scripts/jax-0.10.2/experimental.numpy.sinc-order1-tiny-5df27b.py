# experimental.numpy.sinc(x=1e-13) in float64: the gradient with the script's weights is
# 0.0015339807878856412, expected 4.112335167120566e-13. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jnp.sinc(x)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, cotangent0):
    sources = [x]
    return gradient(op, sources, [cotangent0])


def program(jax, x, cotangent0):
    return differentiate(*map(jnp.asarray, [x, cotangent0]))


x = np.array(1e-13, "float64")
cotangent0 = np.array(-1.25, "float64")
result = program(jax, x, cotangent0)
found = result[1][0]
expected = np.array(4.112335167120566e-13, "float64")
allowed = np.array(1.8e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
