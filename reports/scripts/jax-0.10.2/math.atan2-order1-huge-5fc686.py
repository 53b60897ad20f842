# math.atan2(y=0.75, x=1e+20) in float32: the gradient for y is 0.0, expected 9.99999979959123e-21.
# Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(y, x):
    return [jnp.arctan2(y, x)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(y, x, cotangent0):
    sources = [y, x]
    return gradient(op, sources, [cotangent0])


def program(jax, y, x, cotangent0):
    return differentiate(*map(jnp.asarray, [y, x, cotangent0]))


y = np.array(0.75, "float32")
x = np.array(1e+20, "float32")
cotangent0 = np.array(1.0, "float32")
result = program(jax, y, x, cotangent0)
found = result[1][0]
expected = np.array(9.99999979959123e-21, "float64")
allowed = np.array(5.8e-24, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
