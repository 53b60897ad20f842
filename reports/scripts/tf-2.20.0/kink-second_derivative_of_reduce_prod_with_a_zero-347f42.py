# kink/second_derivative_of_reduce_prod_with_a_zero: result is float32([3.0, 0.0, 2.0]), expected
# float32([3.0, 5.0, 2.0]) (KINK-14). Seen on tf==2.20.0.
import numpy as np
import tensorflow as tf


def program(tf):
    x = tf.Variable([2.0, 0.0, 3.0])
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = tf.reduce_prod(x)
        gradient = inner.gradient(y, x)
    return outer.gradient(gradient, x)


result = program(tf)
def check(found, true, rtol):
    found = found.numpy() if hasattr(found, "numpy") else found
    if type(found) is not float or not rtol:
        assert hasattr(found, "__array__"), f"expected a dense tensor, found {found!r}"
        assert np.asarray(found).dtype == true.dtype, f"expected {true.dtype}, found {found!r}"
    assert np.shape(found) == true.shape, f"expected shape {true.shape}, found {found!r}"
    np.testing.assert_allclose(np.asarray(found).astype(complex), true.astype(complex), rtol)


check(result, np.array([3.0, 5.0, 2.0], "float32"), rtol=3.81e-06)
