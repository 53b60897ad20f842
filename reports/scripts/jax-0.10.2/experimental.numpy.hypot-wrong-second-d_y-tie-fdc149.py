# experimental.numpy.hypot(x=0.75, y=0.75) in float64: the second derivative for y is
# 1.3877787807814457e-17, expected 0.4714045207910317. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x, y):
    return [jnp.hypot(x, y)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, y, cotangent0, d_y):
    sources = [y]
    first, second = gradient(lambda *at: gradient(lambda y: op(x, y), at, [cotangent0])[1], sources, [d_y])
    return op(x, y), first, second


def program(jax, x, y, cotangent0, d_y):
    return differentiate(*map(jnp.asarray, [x, y, cotangent0, d_y]))


x = np.array(0.75, "float64")
y = np.array(0.75, "float64")
cotangent0 = np.array(1.0, "float64")
d_y = np.array(1.0, "float64")
result = program(jax, x, y, cotangent0, d_y)
found = result[2][0]
expected = np.array(0.4714045207910317, "float64")
allowed = np.array(3.2e-08, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
