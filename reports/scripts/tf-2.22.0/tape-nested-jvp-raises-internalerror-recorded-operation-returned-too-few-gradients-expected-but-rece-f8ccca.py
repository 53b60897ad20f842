# The gradient of a jvp raises InternalError (Recorded operation
# '__forward___forward__jvp_exact_shapes_664_1035' returned too few gradients. Expected 5 but
# received 8). Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def program(tf, x0, x1, x2):
    x0 = tf.constant(x0)
    x1 = tf.constant(x1)
    x2 = tf.constant(x2)
    with tf.GradientTape() as t0:
        t0.watch(x0)
        with tf.autodiff.ForwardAccumulator(x0, x1) as t1:
            with tf.autodiff.ForwardAccumulator(x0, x2) as t2:
                a0 = x0 * x0
            g0 = t2.jvp(a0, unconnected_gradients="zero")
    g1 = t0.gradient(g0, x0)
    return [g0, g1]


x0 = np.array(2.0, "float32")
x1 = np.array(2.0, "float32")
x2 = np.array(2.0, "float32")
result = program(tf, x0, x1, x2)
