# linalg.pinv(a=[[0.75, 0.75], [0.75, 0.75], [0.75, 0.75]], rcond=0.0009765625) in float64: the
# second derivative with the script's weights is [[-0.9492455418381345, -1.3422496570644729],
# [0.34653635116598114, -0.046467764060356576], [-1.2686899862825793, -1.661694101508918]], expected
# [[-0.948559670781893, -1.3429355281207132], [0.3261316872427983, -0.02606310013717439],
# [-1.248971193415638, -1.6814128943758575]]. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(a):
    return [jnp.linalg.pinv(a, rtol=0.0009765625)]


def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))


def differentiate(a, cotangent0, d_a):
    sources = [a]
    first, second = gradient(lambda *at: gradient(op, at, [cotangent0])[1], sources, [d_a])
    return op(a), first, second


def program(jax, a, cotangent0, d_a):
    return differentiate(*map(jnp.asarray, [a, cotangent0, d_a]))


a = np.array([[0.75, 0.75], [0.75, 0.75], [0.75, 0.75]], "float64")
cotangent0 = np.array([[0.625, -2.0, -1.25], [-1.0, -1.75, 0.75]], "float64")
d_a = np.array([[1.25, 1.875], [1.125, 1.0], [1.5, 0.625]], "float64")
result = program(jax, a, cotangent0, d_a)
found = result[2][0]
expected = np.array([[-0.948559670781893, -1.3429355281207132], [0.3261316872427983, -0.02606310013717439], [-1.248971193415638, -1.6814128943758575]], "float64")
allowed = np.array([[6.6e-08, 6.6e-08], [6.6e-08, 6.6e-08], [6.6e-08, 6.6e-08]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
