# nn.batch_normalization(x=[1e-20], mean=[1e-20], variance=[1e-20], offset=[], scale=[],
# epsilon=1e-20) in float32: the second derivative for variance is [nan], expected [0.0]. Seen on
# jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x, mean, variance, offset, scale, epsilon):
    return [jax.nn.standardize(x, mean=mean, variance=variance, epsilon=epsilon)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(x, mean, variance, offset, scale, epsilon, cotangent0, d_x, d_mean, d_variance, d_offset, d_scale, d_epsilon):
    sources = [x, mean, variance, offset, scale, epsilon]
    first, second = gradient(lambda *at: gradient(op, at, [cotangent0])[1], sources, [d_x, d_mean, d_variance, d_offset, d_scale, d_epsilon])
    return op(x, mean, variance, offset, scale, epsilon), first, second


def program(jax, x, mean, variance, offset, scale, epsilon, cotangent0, d_x, d_mean, d_variance, d_offset, d_scale, d_epsilon):
    return differentiate(*map(jnp.asarray, [x, mean, variance, offset, scale, epsilon, cotangent0, d_x, d_mean, d_variance, d_offset, d_scale, d_epsilon]))


x = np.array([1e-20], "float32")
mean = np.array([1e-20], "float32")
variance = np.array([1e-20], "float32")
offset = np.zeros((0,), "float32")
scale = np.zeros((0,), "float32")
epsilon = np.array(1e-20, "float32")
cotangent0 = np.array([1.0], "float32")
d_x = np.array([1.0], "float32")
d_mean = np.array([1.0], "float32")
d_variance = np.array([1.0], "float32")
d_offset = np.zeros((0,), "float32")
d_scale = np.zeros((0,), "float32")
d_epsilon = np.array(1.0, "float32")
result = program(jax, x, mean, variance, offset, scale, epsilon, cotangent0, d_x, d_mean, d_variance, d_offset, d_scale, d_epsilon)
found = result[2][2]
expected = np.array([0.0], "float64")
allowed = np.array([3.3e+23], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
