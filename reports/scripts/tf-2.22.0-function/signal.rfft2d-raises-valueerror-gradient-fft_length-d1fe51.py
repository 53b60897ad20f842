# signal.rfft2d(x=[[0.75, 1.5, -1.25], [1.125, 2.125, -1.625]], fft_length=[2, 2]) in float64: the
# gradient raises ValueError after a good forward pass: Dimensions must be equal, but are 2 and 3
# for '{{node gradient_tape/rfft2d/add_1}} = AddV2[T=DT_DOUBLE](gradient_tape/rfft2d/mul_5,
# gradient_tape/rfft2d/Real)' with input shapes: [2,2], [2,3]. Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.signal.rfft2d(x, fft_length=[2, 2])]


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


x = np.array([[0.75, 1.5, -1.25], [1.125, 2.125, -1.625]], "float64")
cotangent0 = np.array([[complex(1.0, 0.0), complex(1.0, 0.0)], [complex(1.0, 0.0), complex(1.0, 0.0)]], "complex128")
result = program(tf, x, cotangent0)
