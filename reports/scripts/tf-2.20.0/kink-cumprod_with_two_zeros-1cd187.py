# kink/cumprod_with_two_zeros: result is float32([0.0, 0.0, 0.0]), expected float32([1.0, 0.0, 0.0])
# (KINK-14). Seen on tf==2.20.0.
import numpy as np
import tensorflow as tf


def program(tf):
    x = tf.constant([0.0, 0.0, 3.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.math.cumprod(x)
    return tape.gradient(y, x)


result = program(tf)
def check(found, true, rtol):
    found = found.numpy() if hasattr(found, "numpy") else found
    if type(found) is not float or not rtol:
        assert hasattr(found, "__array__"), f"expected a dense tensor, found {found!r}"
        assert np.asarray(found).dtype == true.dtype, f"expected {true.dtype}, found {found!r}"
    assert np.shape(found) == true.shape, f"expected shape {true.shape}, found {found!r}"
    np.testing.assert_allclose(np.asarray(found).astype(complex), true.astype(complex), rtol)


check(result, np.array([1.0, 0.0, 0.0], "float32"), rtol=3.81e-06)
