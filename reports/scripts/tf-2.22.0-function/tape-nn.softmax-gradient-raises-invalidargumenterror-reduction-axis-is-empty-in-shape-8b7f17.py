# The gradient of nn.softmax raises InvalidArgumentError (Graph execution error: Detected at node
# gradients/Softmax_grad/ArgMax defined at (most recent call last): File ".../start.py", line 15, in
# <module> File [...]). Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def program(tf, v0):
    @tf.function(autograph=False)
    def traced0(v0):
        a0 = tf.nn.softmax(v0)
        return a0
    v0 = tf.Variable(v0)
    with tf.GradientTape() as t0:
        a0 = traced0(v0)
    g0 = t0.gradient(a0, v0)
    return [g0]


v0 = np.zeros((0,), "float64")
result = program(tf, v0)
