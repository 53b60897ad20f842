# math.bessel_i1(x=1e-09) in float64: the second derivative with the script's weights is
# 1.1920928943975895e-07, expected -6.328125000000001e-10. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jax.scipy.special.i1(x)]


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
cotangent0 = np.array(-1.125, "float64")
d_x = np.array(1.5, "float64")
result = program(jax, x, cotangent0, d_x)
found = result[2][0]
expected = np.array(-6.328125000000001e-10, "float64")
allowed = np.array(8e-09, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
