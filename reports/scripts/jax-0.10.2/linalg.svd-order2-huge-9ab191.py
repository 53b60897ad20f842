# linalg.svd(a=[[600.0, 1000.0], [-1000.0, 900.0]]) in float64: the second derivative is
# [[0.0004886712210703662, -0.0003839387004205959], [0.00038393870042059626,
# 0.0005331167282987407]], expected [[0.0004886718577777778, -0.00038393856000000027],
# [0.00038393856000000043, 0.0005331163022222222]]. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(a):
    return list((lambda u, s, vh: (s, u * jnp.arange(1, s.shape[-1] + 1, dtype=u.dtype) @ vh))(*jnp.linalg.svd(a, full_matrices=False)))


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(a, cotangent0, cotangent1, d_a):
    sources = [a]
    first, second = gradient(lambda *at: gradient(op, at, [cotangent0, cotangent1])[1], sources, [d_a])
    return op(a), first, second


def program(jax, a, cotangent0, cotangent1, d_a):
    return differentiate(*map(jnp.asarray, [a, cotangent0, cotangent1, d_a]))


a = np.array([[600.0, 1000.0], [-1000.0, 900.0]], "float64")
cotangent0 = np.array([1.0, 1.0], "float64")
cotangent1 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
d_a = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(jax, a, cotangent0, cotangent1, d_a)
found = result[2][0]
expected = np.array([[0.0004886718577777778, -0.00038393856000000027], [0.00038393856000000043, 0.0005331163022222222]], "float64")
allowed = np.array([[2.2e-10, 1.7e-10], [1.7e-10, 1.8e-10]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
