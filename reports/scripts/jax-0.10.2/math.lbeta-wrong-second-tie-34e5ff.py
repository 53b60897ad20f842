# math.lbeta(x=[0.75, 0.75]) in float64: the second derivative with the script's weights is
# [-1.097699426060077, -1.097699426060077], expected [-3.5005700304996425, 1.3051711783794888]. Seen
# on jax==0.10.2.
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


x = np.array([0.75, 0.75], "float64")
cotangent0 = np.array(-1.375, "float64")
d_x = np.array([1.875, 0.5], "float64")
result = program(jax, x, cotangent0, d_x)
found = result[2][0]
expected = np.array([-3.5005700304996425, 1.3051711783794888], "float64")
allowed = np.array([8.2e-08, 8.2e-08], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
