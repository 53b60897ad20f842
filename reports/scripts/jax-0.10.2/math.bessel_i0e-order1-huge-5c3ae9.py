# math.bessel_i0e(x=1e+20) in float64: the gradient is 0.0, expected -1.9947114020071634e-31. Seen
# on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jax.scipy.special.i0e(x)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, cotangent0):
    sources = [x]
    return gradient(op, sources, [cotangent0])


def program(jax, x, cotangent0):
    return differentiate(*map(jnp.asarray, [x, cotangent0]))


x = np.array(1e+20, "float64")
cotangent0 = np.array(1.0, "float64")
result = program(jax, x, cotangent0)
found = result[1][0]
expected = np.array(-1.9947114020071634e-31, "float64")
allowed = np.array(8.5e-39, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
