# nn.softmax(x=[0.75, 1.5, -1.25]) in float64: the second derivative with the script's weights is
# [0.002514473485709119, 0.01887813469410915, -0.021392608179817266], expected
# [0.0025144734857088418, 0.018878134694108428, -0.021392608179817266]. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jax.nn.softmax(x)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, cotangent0, d_x):
    sources = [x]
    first, second = gradient(lambda *at: gradient(op, at, [cotangent0])[1], sources, [d_x])
    return op(x), first, second


def program(jax, x, cotangent0, d_x):
    return differentiate(*map(jnp.asarray, [x, cotangent0, d_x]))


x = np.array([0.75, 1.5, -1.25], "float64")
cotangent0 = np.array([-0.875, -1.875, 1.375], "float64")
d_x = np.array([1.5, 1.625, 1.375], "float64")
result = program(jax, x, cotangent0, d_x)
found = result[2][0]
expected = np.array([0.0025144734857088418, 0.018878134694108428, -0.021392608179817266], "float64")
allowed = np.array([1.8e-16, 2.9e-16, 3.4e-16], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
