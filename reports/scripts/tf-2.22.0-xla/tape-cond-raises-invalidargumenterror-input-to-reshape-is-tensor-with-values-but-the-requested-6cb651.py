# The jacobian of a jacobian raises InvalidArgumentError (Input to reshape is a tensor with 1
# values, but the requested shape has 0 Stack trace for op definition: File ".../start.py", line 15,
# in <module> File [...]). Seen on tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


@tf.function(jit_compile=True, autograph=False)
def traced(x0, v0):
    with tf.GradientTape() as t0:
        with tf.GradientTape() as t1:
            a0 = tf.cond(x0 > 0, lambda: tf.exp(v0), lambda: tf.exp(v0))
        g0 = t1.jacobian(a0, v0)
    g1 = t0.jacobian(g0, v0)
    return [g0, g1]


def program(tf, x0, v0):
    x0 = tf.constant(x0)
    v0 = tf.Variable(v0)
    return traced(x0, v0)


x0 = np.array(2.0, "float32")
v0 = np.array(2.0, "float32")
result = program(tf, x0, v0)
