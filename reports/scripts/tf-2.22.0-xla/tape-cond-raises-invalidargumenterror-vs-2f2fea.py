# The jvp raises InvalidArgumentError (left_branch_shape.dimensions_size() !=
# right_branch_shape.dimensions_size() (0 vs 1) Python Code Location: File: .../ops.py:1278 [[{{node
# cond}}]] [...]). Seen on tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


@tf.function(jit_compile=True, autograph=False)
def traced(x0, v0, x1):
    with tf.autodiff.ForwardAccumulator(x0, x1) as t0:
        a0 = tf.cond(x0 > 0, lambda: v0 * x0, lambda: v0 * x0)
    g0 = t0.jvp(a0)
    return [g0]


def program(tf, x0, v0, x1):
    x0 = tf.constant(x0)
    v0 = tf.Variable(v0)
    x1 = tf.constant(x1)
    return traced(x0, v0, x1)


x0 = np.array(2.0, "float32")
v0 = np.array(2.0, "float32")
x1 = np.array(2.0, "float32")
result = program(tf, x0, v0, x1)
