# The jvp of a jvp is wrong. Seen on tf==2.22.0 2.22.0.
import numpy as np
import tensorflow as tf


def program(tf, x1, v2, x3, x5):
    x1 = tf.constant(x1)
    v2 = tf.Variable(v2)
    x3 = tf.constant(x3)
    x5 = tf.constant(x5)
    with tf.autodiff.ForwardAccumulator(x1, x3) as t4:
        with tf.autodiff.ForwardAccumulator(x1, x5) as t6:
            a7 = v2 ** x1
            a8 = tf.multiply(a7, a7)
            a9 = tf.multiply(x1, a7)
            a10 = tf.multiply(a8, a7)
            a11 = tf.stack([v2, a10], 0)
        g12 = t6.jvp([a11], unconnected_gradients=tf.UnconnectedGradients.ZERO)
        a13 = tf.convert_to_tensor(g12[0])
    g14 = t4.jvp(a13, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    return [g12, g14]


x1 = np.array(0.0, "float32")
v2 = np.array(2.0, "float32")
x3 = np.array(-1.0, "float32")
x5 = np.array(1.0, "float32")
result = program(tf, x1, v2, x3, x5)
found = result[1]
assert abs(float(np.asarray(found)[1]) - -4.324077125263813) <= 2.4628049810818385e-05, found
