# linalg.qr(a=[[-1e-06, -8e-07], [-1.25, 1.125]]) in float64: the second derivative is
# [[2.079604319334316, 0.7995678222031525], [-0.7203538200705195, -0.8003895774161054]], expected
# [[2.079992127995136, 0.799998719999744], [-0.720003199990912, -0.79999999999872]]. Seen on
# jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(a):
    return list((lambda q, r: (lambda signs: (q * signs[..., None, :], signs[..., None] * r))(jnp.sign(jnp.linalg.diagonal(r).real)))(*jnp.linalg.qr(a)))


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(a, cotangent0, cotangent1, d_a):
    sources = [a]
    first, second = gradient(lambda *at: gradient(op, at, [cotangent0, cotangent1])[1], sources, [d_a])
    return op(a), first, second


def program(jax, a, cotangent0, cotangent1, d_a):
    return differentiate(*map(jnp.asarray, [a, cotangent0, cotangent1, d_a]))


a = np.array([[-1e-06, -8e-07], [-1.25, 1.125]], "float64")
cotangent0 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
cotangent1 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
d_a = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(jax, a, cotangent0, cotangent1, d_a)
found = result[2][0]
expected = np.array([[2.079992127995136, 0.799998719999744], [-0.720003199990912, -0.79999999999872]], "float64")
allowed = np.array([[1.9e-07, 1.9e-07], [1.7e-07, 1.8e-07]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
