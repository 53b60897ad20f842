# linalg.slogdet(a=[[8000000000.0, 20000000000.0], [-10000000000.0, 10000000000.0]]) in float32: the
# second derivative is [[3.5714282e-21, -3.5714282e-21], [-3.5714282e-21, 3.5714282e-21]], expected
# [[2.551020408163265e-21, -4.591836734693877e-21], [-1.5306122448979591e-21,
# 2.7551020408163264e-21]]. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(a):
    return list(tuple(jnp.linalg.slogdet(a)))


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(a, cotangent0, cotangent1, d_a):
    sources = [a]
    first, second = gradient(lambda *at: gradient(op, at, [cotangent0, cotangent1])[1], sources, [d_a])
    return op(a), first, second


def program(jax, a, cotangent0, cotangent1, d_a):
    return differentiate(*map(jnp.asarray, [a, cotangent0, cotangent1, d_a]))


a = np.array([[8000000000.0, 20000000000.0], [-10000000000.0, 10000000000.0]], "float32")
cotangent0 = np.array(1.0, "float32")
cotangent1 = np.array(1.0, "float32")
d_a = np.array([[1.0, 1.0], [1.0, 1.0]], "float32")
result = program(jax, a, cotangent0, cotangent1, d_a)
found = result[2][0]
expected = np.array([[2.551020408163265e-21, -4.591836734693877e-21], [-1.5306122448979591e-21, 2.7551020408163264e-21]], "float64")
allowed = np.array([[2.5e-22, 1e-22], [2e-22, 2e-22]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
