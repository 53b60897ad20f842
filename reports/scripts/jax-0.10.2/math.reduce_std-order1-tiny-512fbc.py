# math.reduce_std(x=[7e-21, 1e-20, -1e-20]) in float32: the gradient is [nan, nan, nan], expected
# [0.17663593829104174, 0.2901876129067114, -0.46682355119775315]. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jnp.std(x)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, cotangent0):
    sources = [x]
    return gradient(op, sources, [cotangent0])


def program(jax, x, cotangent0):
    return differentiate(*map(jnp.asarray, [x, cotangent0]))


x = np.array([7e-21, 1e-20, -1e-20], "float32")
cotangent0 = np.array(1.0, "float32")
result = program(jax, x, cotangent0)
found = result[1][0]
expected = np.array([0.17663593829104174, 0.2901876129067114, -0.46682355119775315], "float64")
allowed = np.array([0.00015, 0.00015, 0.00015], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
