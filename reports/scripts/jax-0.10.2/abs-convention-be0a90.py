# abs(x=complex(0.0, 0.0)) in complex128: the gradient with the script's weights is complex(0.0,
# -0.0) by convention: the one-sided derivatives of order 1 differ there. Seen on jax==0.10.2.
import numpy as np
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def op(x):
    return [jnp.abs(x)]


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


x = np.array(complex(0.0, 0.0), "complex128")
cotangent0 = np.array(1.75, "float64")
result = program(jax, x, cotangent0)
# No answer is the right one. This fails for as long as the same one is given.
choice = [np.array(complex(0.0, -0.0), "complex128")]
found = [0 if g is None else g for g in result[1]]
found = [np.asarray(g).astype(complex) for g in found]
same = [np.allclose(g, c, rtol=0.01, equal_nan=True) for g, c in zip(found, choice)]
assert not all(same), f"the convention is {found}"
