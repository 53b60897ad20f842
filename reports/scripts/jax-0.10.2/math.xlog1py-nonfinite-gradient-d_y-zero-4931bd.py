# math.xlog1py(x=0.0, y=-1.0) in float64: the gradient for y is nan, expected 0.0. Seen on
# jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x, y):
    return [jax.scipy.special.xlog1py(x, y)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, y, cotangent0):
    sources = [y]
    return gradient(lambda y: op(x, y), sources, [cotangent0])


def program(jax, x, y, cotangent0):
    return differentiate(*map(jnp.asarray, [x, y, cotangent0]))


x = np.array(0.0, "float64")
y = np.array(-1.0, "float64")
cotangent0 = np.array(1.0, "float64")
result = program(jax, x, y, cotangent0)
found = result[1][0]
expected = np.array(0.0, "float64")
allowed = np.array(9.5e-293, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
