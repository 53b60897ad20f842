# math.lbeta(x=[8e+19, 2e+20]) in float32: the gradient is [-1.2527618, -0.73647225], expected
# [-1.2527629842026768, -0.33647223033828944]. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jax.scipy.special.betaln(*jnp.unstack(x, axis=-1))]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, cotangent0, d_x):
    sources = [x]
    first, second = gradient(lambda *at: gradient(op, at, [cotangent0])[1], sources, [d_x])
    return op(x), first, second


def program(jax, x, cotangent0, d_x):
    return differentiate(*map(jnp.asarray, [x, cotangent0, d_x]))


x = np.array([8e+19, 2e+20], "float32")
cotangent0 = np.array(1.0, "float32")
d_x = np.array([1.0, 1.0], "float32")
result = program(jax, x, cotangent0, d_x)
found = result[1][0]
expected = np.array([-1.2527629842026768, -0.33647223033828944], "float64")
allowed = np.array([0.0011, 0.00069], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
