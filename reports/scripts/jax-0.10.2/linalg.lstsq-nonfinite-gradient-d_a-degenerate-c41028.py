# linalg.lstsq(a=[[0.75, 0.0], [0.0, 0.75]], rhs=[[2.125], [-1.625]], l2_regularizer=[]) in float64:
# the gradient for a is [[nan, nan], [nan, nan]], expected [[-3.7777777777777777,
# 2.888888888888889], [-3.7777777777777777, 2.888888888888889]]. Seen on jax==0.10.2.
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
    sources = [a]
    return gradient(lambda a: op(a, rhs, l2_regularizer), sources, [cotangent0])


def program(jax, a, rhs, l2_regularizer, cotangent0):
    return differentiate(*map(jnp.asarray, [a, rhs, l2_regularizer, cotangent0]))


a = np.array([[0.75, 0.0], [0.0, 0.75]], "float64")
rhs = np.array([[2.125], [-1.625]], "float64")
l2_regularizer = np.zeros((0,), "float64")
cotangent0 = np.array([[1.0], [1.0]], "float64")
result = program(jax, a, rhs, l2_regularizer, cotangent0)
found = result[1][0]
expected = np.array([[-3.7777777777777777, 2.888888888888889], [-3.7777777777777777, 2.888888888888889]], "float64")
allowed = np.array([[1.2e-07, 1.2e-07], [1.2e-07, 1.2e-07]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
