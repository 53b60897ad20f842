# math.polygamma(x=1000000000000000.0, n=1) in float32: the gradient is -0.0, expected
# -1.0000000260177936e-30. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jax.scipy.special.polygamma(1, x)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, cotangent0):
    sources = [x]
    return gradient(op, sources, [cotangent0])


def program(jax, x, cotangent0):
    return differentiate(*map(jnp.asarray, [x, cotangent0]))


x = np.array(1000000000000000.0, "float32")
cotangent0 = np.array(1.0, "float32")
result = program(jax, x, cotangent0)
found = result[1][0]
expected = np.array(-1.0000000260177936e-30, "float64")
allowed = np.array(9.5e-32, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
