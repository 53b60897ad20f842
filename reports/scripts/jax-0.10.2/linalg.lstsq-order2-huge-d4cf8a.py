# linalg.lstsq(a=[[8e+19, 2e+20], [-1e+20, 1e+20]], rhs=[[2e+20], [-2e+20]], l2_regularizer=[]) in
# float64: the second derivative for a is [[2.025620053600468e-41, 4.227092358498757e-41],
# [-3.970912118017103e-41, -3.841511245241957e-41]], expected [[1.0932944606413996e-41,
# 6.195335276967931e-41], [-6.559766763848402e-42, -3.7172011661807576e-41]]. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(a, rhs, l2_regularizer):
    return [jnp.linalg.lstsq(a, rhs)[0]]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(a, rhs, l2_regularizer, cotangent0, d_a, d_rhs, d_l2_regularizer):
    sources = [a, rhs, l2_regularizer]
    first, second = gradient(lambda *at: gradient(op, at, [cotangent0])[1], sources, [d_a, d_rhs, d_l2_regularizer])
    return op(a, rhs, l2_regularizer), first, second


def program(jax, a, rhs, l2_regularizer, cotangent0, d_a, d_rhs, d_l2_regularizer):
    return differentiate(*map(jnp.asarray, [a, rhs, l2_regularizer, cotangent0, d_a, d_rhs, d_l2_regularizer]))


a = np.array([[8e+19, 2e+20], [-1e+20, 1e+20]], "float64")
rhs = np.array([[2e+20], [-2e+20]], "float64")
l2_regularizer = np.zeros((0,), "float64")
cotangent0 = np.array([[1.0], [1.0]], "float64")
d_a = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
d_rhs = np.array([[1.0], [1.0]], "float64")
d_l2_regularizer = np.zeros((0,), "float64")
result = program(jax, a, rhs, l2_regularizer, cotangent0, d_a, d_rhs, d_l2_regularizer)
found = result[2][0]
expected = np.array([[1.0932944606413996e-41, 6.195335276967931e-41], [-6.559766763848402e-42, -3.7172011661807576e-41]], "float64")
allowed = np.array([[1.1e-47, 5.7e-48], [9.3e-48, 9.3e-48]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
