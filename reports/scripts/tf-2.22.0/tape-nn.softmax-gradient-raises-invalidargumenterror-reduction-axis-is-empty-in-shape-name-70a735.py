# The gradient of nn.softmax raises InvalidArgumentError ({{function_node
# __wrapped__ArgMax_device_/job:localhost/replica:0/task:0/device:CPU:0}} Reduction axis -1 is empty
# in shape [0] [Op:ArgMax] name:). Seen on tf==2.22.0.
import numpy as np
import tensorflow as tf


def program(tf, v0):
    v0 = tf.Variable(v0)
    with tf.GradientTape() as t0:
        a0 = tf.nn.softmax(v0)
    g0 = t0.gradient(a0, v0)
    return [g0]


v0 = np.zeros((0,), "float64")
result = program(tf, v0)
