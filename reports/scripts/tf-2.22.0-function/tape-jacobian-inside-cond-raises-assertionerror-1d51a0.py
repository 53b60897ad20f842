# The jacobian raises AssertionError (). Seen on tf==2.22.0,mode=function 2.22.0.
import numpy as np
import tensorflow as tf


@tf.function(autograph=False)
def traced(x1, x2):
    with tf.GradientTape(persistent=True) as t3:
        t3.watch(x1)
        t3.watch({"w": x2})
        a4 = tf.cast(x1, tf.int32)
        a5 = tf.exp(x1)
        a6 = a5
        for _ in range(1):
            a6 = tf.sin(a6)
        a7 = tf.cond(x2 > 0, lambda: tf.tanh(a5), lambda: tf.nn.softplus(a6))
        a8 = a7 ** 2
        a9 = a8
        for _ in range(2):
            a9 = tf.multiply(a9, x2)
    g10 = t3.jacobian(a9, (a7, a6, [x1, a5]), experimental_use_pfor=False)
    return [g10]


def program(tf, x1, x2):
    x1 = tf.constant(x1)
    x2 = tf.constant(x2)
    return traced(x1, x2)


x1 = np.array(-0.91, "float64")
x2 = np.array(-2.17, "float64")
result = program(tf, x1, x2)
