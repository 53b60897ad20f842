# math.unsorted_segment_prod(x=[complex(0.75, 1.125), complex(1.5, 2.125), complex(-1.25, -1.625)],
# segment_ids=np.array([0, 1, 0], "int32"), num_segments=2) in complex128: the gradient is
# [complex(-1.25, -1.625), complex(1.0, 0.0), complex(0.75, 1.125)], expected [complex(-1.25,
# 1.625), complex(1.0, 0.0), complex(0.75, -1.125)]. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.unsorted_segment_prod(x, segment_ids=np.array([0, 1, 0], 'int32'), num_segments=2)]


def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array([complex(0.75, 1.125), complex(1.5, 2.125), complex(-1.25, -1.625)], "complex128")
cotangent0 = np.array([complex(1.0, 0.0), complex(1.0, 0.0)], "complex128")
result = program(tf, x, cotangent0)
found = result[1][0]
expected = np.array([complex(-1.25, 1.625), complex(1.0, 0.0), complex(0.75, -1.125)], "complex128")
allowed = np.array([5.4e-08, 4.2e-08, 4.6e-08], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
