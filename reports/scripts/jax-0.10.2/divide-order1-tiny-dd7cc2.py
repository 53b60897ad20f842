# divide(x=1e-20, y=1e-20) in float32: the gradient for y is -inf, expected -1.0000000317344784e+20.
# Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x, y):
    return [jnp.divide(x, y)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, y, cotangent0):
    sources = [x, y]
    return gradient(op, sources, [cotangent0])


def program(jax, x, y, cotangent0):
    return differentiate(*map(jnp.asarray, [x, y, cotangent0]))


x = np.array(1e-20, "float32")
y = np.array(1e-20, "float32")
cotangent0 = np.array(1.0, "float32")
result = program(jax, x, y, cotangent0)
found = result[1][1]
expected = np.array(-1.0000000317344784e+20, "float64")
allowed = np.array(3.3e+16, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
