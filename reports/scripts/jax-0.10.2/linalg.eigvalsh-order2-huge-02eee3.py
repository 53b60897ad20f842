# linalg.eigvalsh(a=[[0.75, -1.25], [-1.25, 1e+20]]) in float64: the second derivative is [[inf,
# -inf], [-inf, inf]], expected [[0.0, 0.0], [0.0, 0.0]]. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(a):
    a = (a + jnp.conj(jnp.swapaxes(a, -1, -2))) / 2
    return [jnp.linalg.eigvalsh(a)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(a, cotangent0, d_a):
    sources = [a]
    first, second = gradient(lambda *at: gradient(op, at, [cotangent0])[1], sources, [d_a])
    return op(a), first, second


def program(jax, a, cotangent0, d_a):
    return differentiate(*map(jnp.asarray, [a, cotangent0, d_a]))


a = np.array([[0.75, -1.25], [-1.25, 1e+20]], "float64")
cotangent0 = np.array([1.0, 1.0], "float64")
d_a = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(jax, a, cotangent0, d_a)
found = result[2][0]
expected = np.array([[0.0, 0.0], [0.0, 0.0]], "float64")
allowed = np.array([[1400000000000.0, 1100000000000.0], [1100000000000.0, 1.4e-08]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
