# math.xlogy(x=1e+20, y=1e+20) in float32: the second derivative for y is 1e-20, expected 0.0. Seen
# on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x, y):
    return [jax.scipy.special.xlogy(x, y)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, y, cotangent0, d_x, d_y):
    sources = [x, y]
    first, second = gradient(lambda *at: gradient(op, at, [cotangent0])[1], sources, [d_x, d_y])
    return op(x, y), first, second


def program(jax, x, y, cotangent0, d_x, d_y):
    return differentiate(*map(jnp.asarray, [x, y, cotangent0, d_x, d_y]))


x = np.array(1e+20, "float32")
y = np.array(1e+20, "float32")
cotangent0 = np.array(1.0, "float32")
d_x = np.array(1.0, "float32")
d_y = np.array(1.0, "float32")
result = program(jax, x, y, cotangent0, d_x, d_y)
found = result[2][1]
expected = np.array(0.0, "float64")
allowed = np.array(3.1e-22, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
