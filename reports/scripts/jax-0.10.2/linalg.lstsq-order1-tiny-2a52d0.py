# linalg.lstsq(a=[[7e-21, 1e-20], [-1e-20, 1e-20]], rhs=[[2e-20], [-2e-20]], l2_regularizer=[]) in
# float32: the gradient for a is [[nan, nan], [nan, nan]], expected [[-2.768166177811705e+20,
# -4.1522492667175576e+19], [4.152249266717557e+19, 6.228373900076335e+18]]. Seen on jax==0.10.2.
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


a = np.array([[7e-21, 1e-20], [-1e-20, 1e-20]], "float32")
rhs = np.array([[2e-20], [-2e-20]], "float32")
l2_regularizer = np.zeros((0,), "float32")
cotangent0 = np.array([[1.0], [1.0]], "float32")
result = program(jax, a, rhs, l2_regularizer, cotangent0)
found = result[1][0]
expected = np.array([[-2.768166177811705e+20, -4.1522492667175576e+19], [4.152249266717557e+19, 6.228373900076335e+18]], "float64")
allowed = np.array([[9.2e+16, 9.1e+16], [9.2e+16, 9.1e+16]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
