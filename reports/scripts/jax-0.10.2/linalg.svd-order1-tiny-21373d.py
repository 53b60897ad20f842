# linalg.svd(a=[[7e-21, 1e-20], [-1e-20, 1e-20]]) in float32: the gradient is [[nan, nan], [nan,
# nan]], expected [[6.635175691778283e+19, -3.897323372916082e+20], [-2.769343505313774e+20,
# 6.635175691778283e+19]]. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(a):
    return list((lambda u, s, vh: (s, u * jnp.arange(1, s.shape[-1] + 1, dtype=u.dtype) @ vh))(*jnp.linalg.svd(a, full_matrices=False)))


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(a, cotangent0, cotangent1):
    sources = [a]
    return gradient(op, sources, [cotangent0, cotangent1])


def program(jax, a, cotangent0, cotangent1):
    return differentiate(*map(jnp.asarray, [a, cotangent0, cotangent1]))


a = np.array([[7e-21, 1e-20], [-1e-20, 1e-20]], "float32")
cotangent0 = np.array([1.0, 1.0], "float32")
cotangent1 = np.array([[1.0, 1.0], [1.0, 1.0]], "float32")
result = program(jax, a, cotangent0, cotangent1)
found = result[1][0]
expected = np.array([[6.635175691778283e+19, -3.897323372916082e+20], [-2.769343505313774e+20, 6.635175691778283e+19]], "float64")
allowed = np.array([[1.3e+17, 1.3e+17], [1.3e+17, 1.3e+17]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
