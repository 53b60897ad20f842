# The jacobian raises AttributeError ('AtomicFunction' object has no attribute 'python_grad_func').
# Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def program(tf, v0, x0):
    @tf.function(autograph=False)
    def traced0(v0, x0):
        a0 = v0 * v0
        a1 = tf.cond(x0 > 0, lambda: tf.sin(a0), lambda: tf.sin(a0))
        return a0, a1
    v0 = tf.Variable(v0)
    x0 = tf.constant(x0)
    with tf.GradientTape() as t0:
        with tf.GradientTape() as t1:
            a0, a1 = traced0(v0, x0)
        g0 = t1.jacobian(a0, v0)
    return [g0]


v0 = np.array(2.0, "float32")
x0 = np.array(2.0, "float32")
result = program(tf, v0, x0)
