# An illegal call (extra seed) does not raise ValueError. Seen on tf==2.20.0.
import numpy as np
import tensorflow as tf


def program(tf, v1, x2, x9, x11, x13):
    v1 = tf.Variable(v1)
    x2 = tf.constant(x2)
    x9 = tf.constant(x9)
    x11 = tf.constant(x11)
    x13 = tf.constant(x13)
    a3 = x2 ** v1
    with tf.GradientTape(persistent=True) as t4:
        t4.watch((x2, v1))
        a5 = tf.reduce_sum(v1, axis=0)
        a6 = tf.zeros_like(a5)
    try:
        t4.gradient(v1, 1.0)
        g7 = "no exception"
    except AttributeError:
        g7 = "AttributeError"
    g8 = t4.gradient(a5, v1, output_gradients=x9)
    g10 = t4.gradient(a5, {"w": v1, "b": v1}, output_gradients=x11)
    g12 = t4.gradient(a5, (v1,), output_gradients=x13, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    t4.gradient(v1, v1, output_gradients=[v1, v1])


v1 = np.array([1.79, 1.27], "float64")
x2 = np.array([0.73, 1.72], "float64")
x9 = np.array(0.61, "float64")
x11 = np.array(-0.93, "float64")
x13 = np.array(0.36, "float64")
try:
    program(tf, v1, x2, x9, x11, x13)
except Exception as error:
    assert 'ValueError' in [c.__name__ for c in type(error).__mro__], error
else:
    raise AssertionError('expected ValueError')
