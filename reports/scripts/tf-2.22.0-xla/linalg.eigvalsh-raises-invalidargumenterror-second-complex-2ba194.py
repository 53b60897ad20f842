# linalg.eigvalsh(a=[[complex(0.75, 0.0), complex(-1.25, -0.875)], [complex(-1.25, 0.875),
# complex(1.125, 0.0)]]) in complex128: the second derivative with the script's weights raises
# InvalidArgumentError after a good forward pass: Binary op add with different element types:
# f64[2,2] and c128[]. Seen on tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


def op(a):
    a = (a + tf.linalg.adjoint(a)) / 2
    return [tf.math.real(tf.linalg.eigvalsh(a))]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


@tf.function(autograph=False, jit_compile=True)
def differentiate(a, cotangent0, d_a):
    sources = [a]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(a)
        first = gradient(tape, outputs, sources, [cotangent0])
    return outputs, first, gradient(outer, first, sources, [d_a])


def program(tf, a, cotangent0, d_a):
    return differentiate(*map(tf.constant, [a, cotangent0, d_a]))


a = np.array([[complex(0.75, 0.0), complex(-1.25, -0.875)], [complex(-1.25, 0.875), complex(1.125, 0.0)]], "complex128")
cotangent0 = np.array([-1.125, 2.0], "float64")
d_a = np.array([[complex(1.875, 1.125), complex(1.25, 0.75)], [complex(0.875, 1.5), complex(1.75, 1.375)]], "complex128")
result = program(tf, a, cotangent0, d_a)
