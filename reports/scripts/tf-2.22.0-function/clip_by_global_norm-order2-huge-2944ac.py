# clip_by_global_norm(x=[8e+19, 2e+20], y=1e+20, limit=1e+20) in float64: the second derivative for
# x is [-3.697996212922236e-22, -2.9850835409465105e-21], expected [1.0039233705184095e-21,
# -1.6113605491358774e-21]. Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def op(x, y, limit):
    return list(tf.nest.flatten(tf.clip_by_global_norm([x, y], limit)))


def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]


@tf.function(autograph=False)
def differentiate(x, y, limit, cotangent0, cotangent1, cotangent2, d_x, d_y, d_limit):
    sources = [x, y, limit]
    with tf.GradientTape() as outer:
        outer.watch(sources)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            outputs = op(x, y, limit)
        first = gradient(tape, outputs, sources, [cotangent0, cotangent1, cotangent2])
    return outputs, first, gradient(outer, first, sources, [d_x, d_y, d_limit])


def program(tf, x, y, limit, cotangent0, cotangent1, cotangent2, d_x, d_y, d_limit):
    return differentiate(*map(tf.constant, [x, y, limit, cotangent0, cotangent1, cotangent2, d_x, d_y, d_limit]))


x = np.array([8e+19, 2e+20], "float64")
y = np.array(1e+20, "float64")
limit = np.array(1e+20, "float64")
cotangent0 = np.array([1.0, 1.0], "float64")
cotangent1 = np.array(1.0, "float64")
cotangent2 = np.array(1.0, "float64")
d_x = np.array([1.0, 1.0], "float64")
d_y = np.array(1.0, "float64")
d_limit = np.array(1.0, "float64")
result = program(tf, x, y, limit, cotangent0, cotangent1, cotangent2, d_x, d_y, d_limit)
found = result[2][0]
expected = np.array([1.0039233705184095e-21, -1.6113605491358774e-21], "float64")
allowed = np.array([1.2e-27, 5.3e-28], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
