# The gradient of a jvp is wrong. Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


@tf.function(autograph=False)
def traced0(x0):
    a0 = x0 * x0
    return a0


def program(tf, x0, x1):
    x0 = tf.constant(x0)
    x1 = tf.constant(x1)
    with tf.GradientTape() as t0:
        t0.watch(x0)
        with tf.autodiff.ForwardAccumulator(x0, x1) as t1:
            a0 = traced0(x0)
        g0 = t1.jvp(a0, unconnected_gradients="zero")
    g1 = t0.gradient(g0, x0)
    return [g0, g1]


x0 = np.array(2.0, "float32")
x1 = np.array(2.0, "float32")
result = program(tf, x0, x1)
found = result[1]
assert found is not None and abs(float(np.asarray(found)) - 4.0) <= 1.9073487464993377e-06, found
