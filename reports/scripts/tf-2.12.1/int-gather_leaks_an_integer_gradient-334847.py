# int/gather_leaks_an_integer_gradient: result is None, expected IndexedSlices(int32([1]),
# indices=[0]) (INT-04). Seen on tf==2.12.1.
import numpy as np
import tensorflow as tf


def program(tf):
    v = tf.Variable([3, 4])
    with tf.GradientTape() as tape:
        y = tf.gather(v, [0])
    return tape.gradient(y, v)


result = program(tf)
def check(found, true, rtol):
    found = found.numpy() if hasattr(found, "numpy") else found
    if type(found) is not float or not rtol:
        assert hasattr(found, "__array__"), f"expected a dense tensor, found {found!r}"
        assert np.asarray(found).dtype == true.dtype, f"expected {true.dtype}, found {found!r}"
    assert np.shape(found) == true.shape, f"expected shape {true.shape}, found {found!r}"
    np.testing.assert_allclose(np.asarray(found).astype(complex), true.astype(complex), rtol)


def plain(found):
    found = found.numpy() if hasattr(found, "numpy") else found
    return found.tolist() if hasattr(found, "tolist") else found


assert hasattr(result, "indices"), "expected IndexedSlices"
assert plain(result.indices) == [0], result.indices
assert list(plain(result.dense_shape)) == [2], result.dense_shape
check(result.values, np.array([1], "int32"), rtol=0)
