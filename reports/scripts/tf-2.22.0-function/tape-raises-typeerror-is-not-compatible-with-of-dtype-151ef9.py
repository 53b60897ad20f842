# The jacobian raises TypeError (`dtype` <dtype: 'variant'> is not compatible with 1 of dtype
# int64.). Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


@tf.function(autograph=False)
def traced(v0, x0):
    with tf.autodiff.ForwardAccumulator(v0, x0) as t0:
        with tf.GradientTape(persistent=True) as t1:
            a0 = v0 * v0
        g0 = t1.jacobian(a0, v0, experimental_use_pfor=False)
    return [g0]


def program(tf, v0, x0):
    v0 = tf.Variable(v0)
    x0 = tf.constant(x0)
    return traced(v0, x0)


v0 = np.array(2.0, "float32")
x0 = np.array(2.0, "float32")
result = program(tf, v0, x0)
