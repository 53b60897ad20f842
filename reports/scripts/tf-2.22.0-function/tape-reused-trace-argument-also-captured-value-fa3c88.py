# A second call of one trace, with its variables in other roles, is wrong. Seen on
# tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def program(tf, v0, v1):
    v0 = tf.Variable(v0)
    v1 = tf.Variable(v1)
    @tf.function(autograph=False)
    def traced(v2):
        with tf.GradientTape() as t0:
            a0 = v0 * v0
        g0 = t0.gradient(a0, v0)
        return [g0]
    return traced(v0) + traced(v1)


v0 = np.array(2.0, "float32")
v1 = np.array(1.0, "float32")
result = program(tf, v0, v1)
found = result[1]
assert abs(float(np.asarray(found)) - 4.0) <= 1.9073487464993377e-06, found
