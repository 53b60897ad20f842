# math.polygamma(x=10000000000.0, n=1) in float32: the second derivative is 0.0, expected
# 2.0000000003e-30. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jax.scipy.special.polygamma(1, x)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, cotangent0, d_x):
    sources = [x]
    first, second = gradient(lambda *at: gradient(op, at, [cotangent0])[1], sources, [d_x])
    return op(x), first, second


def program(jax, x, cotangent0, d_x):
    return differentiate(*map(jnp.asarray, [x, cotangent0, d_x]))


x = np.array(10000000000.0, "float32")
cotangent0 = np.array(1.0, "float32")
d_x = np.array(1.0, "float32")
result = program(jax, x, cotangent0, d_x)
found = result[2][0]
expected = np.array(2.0000000003e-30, "float64")
allowed = np.array(9.5e-32, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
