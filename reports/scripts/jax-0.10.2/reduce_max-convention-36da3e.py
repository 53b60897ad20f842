# reduce_max(x=[0.75, 0.75, 0.75]) in float64: the gradient with the script's weights is
# [0.2916666666666667, 0.2916666666666667, 0.2916666666666667] by convention: the one-sided
# derivatives of order 1 differ there. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jnp.max(x)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, cotangent0):
    sources = [x]
    return gradient(op, sources, [cotangent0])


def program(jax, x, cotangent0):
    return differentiate(*map(jnp.asarray, [x, cotangent0]))


x = np.array([0.75, 0.75, 0.75], "float64")
cotangent0 = np.array(0.875, "float64")
result = program(jax, x, cotangent0)
# No answer is the right one. This fails for as long as the same one is given.
choice = [np.array([0.2916666666666667, 0.2916666666666667, 0.2916666666666667], "float64")]
found = [0 if g is None else g for g in result[1]]
found = [np.asarray(g).astype(complex) for g in found]
same = [np.allclose(g, c, rtol=0.01, equal_nan=True) for g, c in zip(found, choice)]
assert not all(same), f"the convention is {found}"
