# math.digamma(x=0.75) in float16: the gradient raises TypeError after a good forward pass: Value
# passed to parameter 'a' has DataType float16 not in list of allowed values: float32, float64. Seen
# on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.math.digamma(x)]


@tf.function(autograph=False)
def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, [cotangent0])])
    return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]


def program(tf, x, cotangent0):
    return differentiate(*map(tf.constant, [x, cotangent0]))


x = np.array(0.75, "float16")
cotangent0 = np.array(1.0, "float32")
result = program(tf, x, cotangent0)
