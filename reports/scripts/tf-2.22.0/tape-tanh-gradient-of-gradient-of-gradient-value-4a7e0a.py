# The gradient of a gradient of a gradient of tanh is wrong. Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def program(tf, v0):
    v0 = tf.Variable(v0)
    with tf.GradientTape() as t0:
        with tf.GradientTape() as t1:
            with tf.GradientTape() as t2:
                a0 = tf.tanh(v0)
            g0 = t2.gradient(a0, v0)
        g1 = t1.gradient(g0, v0, unconnected_gradients="zero")
    g2 = t0.gradient(g1, v0)
    return [g0, g1, g2]


v0 = np.array(0.0, "float64")
result = program(tf, v0)
found = result[2]
assert abs(float(np.asarray(found)) - -2.0) <= 2.8421709430404083e-14, found
