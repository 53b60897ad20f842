# The batch_jacobian raises ValueError (Encountered an exception while vectorizing the
# batch_jacobian computation. Vectorization can be disabled by setting experimental_use_pfor to
# False.). Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


@tf.function(autograph=False)
def traced(x0, v0):
    with tf.GradientTape(persistent=True) as t0:
        with tf.GradientTape() as t1:
            t1.watch(x0)
            a0 = tf.cond(x0[0, 0] > 0, lambda: tf.exp(x0), lambda: tf.nn.softplus(v0))
            a1 = a0 * x0
        g0 = t1.batch_jacobian(a1, x0)
    return [g0]


def program(tf, x0, v0):
    x0 = tf.constant(x0)
    v0 = tf.Variable(v0)
    return traced(x0, v0)


x0 = np.array([[-1.0, -2.0], [2.0, 2.0]], "float32")
v0 = np.array([[2.0, 3.0], [4.0, 5.0]], "float32")
result = program(tf, x0, v0)
