# linalg.eigh(a=[[0.75, -1.25], [1.5, 1e+20]]) in float64: the gradient is [[inf, inf], [inf, inf]],
# expected [[1.0, 1e-20], [1e-20, 1.0]]. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(a):
    a = (a + jnp.conj(jnp.swapaxes(a, -1, -2))) / 2
    return list((lambda w, v: (w, v * jnp.arange(1, v.shape[-1] + 1, dtype=v.dtype) @ v.mT.conj()))(*jnp.linalg.eigh(a)))


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(a, cotangent0, cotangent1):
    sources = [a]
    return gradient(op, sources, [cotangent0, cotangent1])


def program(jax, a, cotangent0, cotangent1):
    return differentiate(*map(jnp.asarray, [a, cotangent0, cotangent1]))


a = np.array([[0.75, -1.25], [1.5, 1e+20]], "float64")
cotangent0 = np.array([1.0, 1.0], "float64")
cotangent1 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(jax, a, cotangent0, cotangent1)
found = result[1][0]
expected = np.array([[1.0, 1e-20], [1e-20, 1.0]], "float64")
allowed = np.array([[1400000000000.0, 1100000000000.0], [950000000000.0, 2.8e-08]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
