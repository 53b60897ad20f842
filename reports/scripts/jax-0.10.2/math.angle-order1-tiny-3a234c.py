# math.angle(x=complex(1e-20, 0.0)) in complex64: the gradient is complex(nan, inf), expected
# complex(0.0, 1.0000000317344784e+20). Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jnp.angle(x)]


def gradient(f, sources, seeds):
    # Conjugated on the way in and out: d/d(real part) + 1j * d/d(imaginary part).
    outputs, pullback = jax.vjp(f, *sources)
    found = pullback([jnp.conj(c).astype(y.dtype) for y, c in zip(outputs, seeds)])
    return outputs, [jnp.conj(g) for g in found]


def differentiate(x, cotangent0):
    sources = [x]
    return gradient(op, sources, [cotangent0])


def program(jax, x, cotangent0):
    return differentiate(*map(jnp.asarray, [x, cotangent0]))


x = np.array(complex(1e-20, 0.0), "complex64")
cotangent0 = np.array(1.0, "float32")
result = program(jax, x, cotangent0)
found = result[1][0]
expected = np.array(complex(0.0, 1.0000000317344784e+20), "complex128")
allowed = np.array(3.3e+16, "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
