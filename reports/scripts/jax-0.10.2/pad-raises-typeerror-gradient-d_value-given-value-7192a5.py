# pad(x=[0.75, 1.5, -1.25], value=1.125, paddings=[[1, 2]], given='value') in float64: the gradient
# raises TypeError after a good forward pass: Error interpreting argument to reduce_sum as a JAX
# value. The problematic value is of type <class 'NoneType'> and was passed to reduce_sum at
# position 0. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x, value):
    return [jnp.pad(x, ((1, 2),), constant_values=value)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, value, cotangent0):
    sources = [value]
    return gradient(lambda value: op(x, value), sources, [cotangent0])


def program(jax, x, value, cotangent0):
    return differentiate(*map(jnp.asarray, [x, value, cotangent0]))


x = np.array([0.75, 1.5, -1.25], "float64")
value = np.array(1.125, "float64")
cotangent0 = np.array([1.0, 1.0, 1.0, 1.0, 1.0, 1.0], "float64")
result = program(jax, x, value, cotangent0)
