# gather_nd(x=[[0.75, 1.5], [-1.25, 1.125], [2.125, -1.625]], indices=np.array([2, 1], "int32")) in
# float64: the gradient raises ValueError after a good forward pass: Shape must be at least rank 1
# but is rank 0 for '{{node gradient_tape/ScatterNd}} = ScatterNd[T=DT_DOUBLE, Tindices=DT_INT32,
# bad_indices_policy=""](GatherNd/indices, cotangent0, gradient_tape/Shape)'. Seen on
# tf==2.22.0,mode=function 2.22.0.
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.gather_nd(x, indices=np.array([2, 1], 'int32'))]


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


@tf.function(autograph=False)
def differentiate(x, cotangent0):
    sources = [x]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = op(x)
    return outputs, gradient(tape, outputs, sources, [cotangent0])


def program(tf, *inputs):
    return differentiate(*map(tf.constant, inputs))


x0 = np.array([[0.75, 1.5], [-1.25, 1.125], [2.125, -1.625]], "float64")
x1 = np.array(1.0, "float64")
result = program(tf, x0, x1)
