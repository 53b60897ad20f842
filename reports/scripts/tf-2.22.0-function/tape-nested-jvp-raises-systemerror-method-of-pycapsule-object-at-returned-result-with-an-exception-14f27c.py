# The jvp raises SystemError (<built-in method of PyCapsule object at 0x7fc3b039b840> returned a
# result with an exception set). Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


@tf.function(autograph=False)
def traced0(x0):
    a0 = x0 * x0
    a1 = tf.gather(a0, [1, 0, 1])
    return a1


@tf.function(autograph=False)
def traced1(x0):
    a2 = x0 * x0
    return a2


def program(tf, x0, x1, x2, x3):
    x0 = tf.constant(x0)
    x1 = tf.constant(x1)
    x2 = tf.constant(x2)
    x3 = tf.constant(x3)
    with tf.autodiff.ForwardAccumulator(x0, x1) as t0:
        with tf.autodiff.ForwardAccumulator(x0, x2) as t1:
            a1 = traced0(x0)
            with tf.autodiff.ForwardAccumulator(x0, x3) as t2:
                a2 = traced1(x0)
            g0 = t2.jvp(a2)
    return [g0]


x0 = np.array([2.0, 3.0], "float32")
x1 = np.array([2.0, 3.0], "float32")
x2 = np.array([2.0, 3.0], "float32")
x3 = np.array([2.0, 3.0], "float32")
result = program(tf, x0, x1, x2, x3)
