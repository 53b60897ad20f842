# linalg.lstsq(a=[[0.75, 2e+20], [-1e+20, 1.125]], rhs=[[2e+20], [-2e+20]], l2_regularizer=[]) in
# float32: the gradient for a is [[0.0, 0.0], [0.0, 0.0]], expected [[-9.99999979959123e-21,
# -4.999999899795615e-21], [1.999999959918246e-20, 9.99999979959123e-21]]. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(a, rhs, l2_regularizer):
    return [jnp.linalg.lstsq(a, rhs)[0]]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(a, rhs, l2_regularizer, cotangent0):
    sources = [a, rhs, l2_regularizer]
    return gradient(op, sources, [cotangent0])


def program(jax, a, rhs, l2_regularizer, cotangent0):
    return differentiate(*map(jnp.asarray, [a, rhs, l2_regularizer, cotangent0]))


a = np.array([[0.75, 2e+20], [-1e+20, 1.125]], "float32")
rhs = np.array([[2e+20], [-2e+20]], "float32")
l2_regularizer = np.zeros((0,), "float32")
cotangent0 = np.array([[1.0], [1.0]], "float32")
result = program(jax, a, rhs, l2_regularizer, cotangent0)
found = result[1][0]
expected = np.array([[-9.99999979959123e-21, -4.999999899795615e-21], [1.999999959918246e-20, 9.99999979959123e-21]], "float64")
allowed = np.array([[0.00099, 1.2e-23], [1.7e-23, 0.00088]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
