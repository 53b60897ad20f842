# signal.irfft(x=[complex(0.75, 1.125), complex(1.5, 2.125), complex(-1.25, -1.625)],
# fft_length=[2]) in complex128: the gradient raises ValueError after a good forward pass:
# Dimensions must be equal, but are 2 and 3 for '{{node gradient_tape/irfft/mul_2}} =
# Mul[T=DT_COMPLEX128](gradient_tape/irfft/rfft, gradient_tape/irfft/Cast_1)' with input shapes:
# [2], [3]. Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.signal.irfft(x, fft_length=[2])]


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


x = np.array([complex(0.75, 1.125), complex(1.5, 2.125), complex(-1.25, -1.625)], "complex128")
cotangent0 = np.array([1.0, 1.0], "float64")
result = program(tf, x, cotangent0)
