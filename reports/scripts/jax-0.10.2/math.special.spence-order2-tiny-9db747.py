# math.special.spence(x=1e-09) in float64: the second derivative is 1000000008.5586655, expected
# 999999980.2767341. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jax.scipy.special.spence(x)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, cotangent0, d_x):
    sources = [x]
    first, second = gradient(lambda *at: gradient(op, at, [cotangent0])[1], sources, [d_x])
    return op(x), first, second


def program(jax, x, cotangent0, d_x):
    return differentiate(*map(jnp.asarray, [x, cotangent0, d_x]))


x = np.array(1e-09, "float64")
cotangent0 = np.array(1.0, "float64")
d_x = np.array(1.0, "float64")
result = program(jax, x, cotangent0, d_x)
found = result[2][0]
expected = np.array(999999980.2767341, "float64")
allowed = np.array(14.0, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
