# linalg.pinv(a=[[20000.0, 1.5], [0.75, 0.0001]]) in float64: the second derivative is
# [[67185.91124279653, -896210587.3622509], [-1790053770.8977375, 23878008651306.97]], expected
# [[67151.02285234378, -895373087.3923169], [-1790798413.805303, 23878008652107.28]]. Seen on
# jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(a):
    return [jnp.linalg.pinv(a)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(a, cotangent0, d_a):
    sources = [a]
    first, second = gradient(lambda *at: gradient(op, at, [cotangent0])[1], sources, [d_a])
    return op(a), first, second


def program(jax, a, cotangent0, d_a):
    return differentiate(*map(jnp.asarray, [a, cotangent0, d_a]))


a = np.array([[20000.0, 1.5], [0.75, 0.0001]], "float64")
cotangent0 = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
d_a = np.array([[1.0, 1.0], [1.0, 1.0]], "float64")
result = program(jax, a, cotangent0, d_a)
found = result[2][0]
expected = np.array([[67151.02285234378, -895373087.3923169], [-1790798413.805303, 23878008652107.28]], "float64")
allowed = np.array([[340000.0, 340000.0], [350000.0, 110000000.0]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
