# The jacobian raises InvalidArgumentError (XLA compilation requires a fixed tensor list size. Set
# the max number of elements. This could also happen if you're using a TensorArray in a while loop
# that does not have its maximum_iteration set, you can fix this by setting [...]). Seen on
# tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


@tf.function(jit_compile=True, autograph=False)
def traced(v0):
    with tf.GradientTape(persistent=True) as t0:
        with tf.GradientTape(persistent=True) as t1:
            a0 = v0 * v0
        g0 = t1.jacobian(a0, v0, experimental_use_pfor=False)
    return [g0]


def program(tf, v0):
    v0 = tf.Variable(v0)
    return traced(v0)


v0 = np.array(1.0, "float32")
result = program(tf, v0)
