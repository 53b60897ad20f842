# roll(x=[[0.75, 1.5, -1.25], [1.125, 2.125, -1.625]], shift=[1, 1], axis=[0, -1]) in float64: the
# Jacobian is float64([[[[0.0, 0.0, 0.0], [0.0, 1.0, 0.0]], [[0.0, 0.0, 0.0], [0.0, 0.0, 1.0]],
# [[1.0, 0.0, 0.0], [0.0, 0.0, 0.0]]], [[[0.0, 1.0, 0.0], [0.0, 0.0, 0.0]], [[0.0, 0.0, 1.0], [0.0,
# 0.0, 0.0]], [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0]]]]), expected float64([[[[0.0, 0.0, 0.0], [0.0, 0.0,
# 1.0]], [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0]], [[0.0, 0.0, 0.0], [0.0, 1.0, 0.0]]], [[[0.0, 0.0, 1.0],
# [0.0, [...]
import numpy as np
import tensorflow as tf


def op(x):
    return [tf.roll(x, shift=[1, 1], axis=[0, -1])]


def differentiate(x):
    sources = [x]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = op(x)
    blocks = [tape.jacobian(y, sources, experimental_use_pfor=True) for y in outputs]
    return outputs, [block for row in blocks for block in row]


def program(tf, x):
    return differentiate(*map(tf.constant, [x]))


x = np.array([[0.75, 1.5, -1.25], [1.125, 2.125, -1.625]], "float64")
result = program(tf, x)
found = result[1][0]
expected = np.array([[[[0.0, 0.0, 0.0], [0.0, 0.0, 1.0]], [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0]], [[0.0, 0.0, 0.0], [0.0, 1.0, 0.0]]], [[[0.0, 0.0, 1.0], [0.0, 0.0, 0.0]], [[1.0, 0.0, 0.0], [0.0, 0.0, 0.0]], [[0.0, 1.0, 0.0], [0.0, 0.0, 0.0]]]], "float64")
allowed = np.array([[[[1.3e-07, 1.3e-07, 1.3e-07], [1.3e-07, 1.3e-07, 1.3e-07]], [[1.3e-07, 1.3e-07, 1.3e-07], [1.3e-07, 1.3e-07, 1.3e-07]], [[1.3e-07, 1.3e-07, 1.3e-07], [1.3e-07, 1.3e-07, 1.3e-07]]], [[[1.3e-07, 1.3e-07, 1.3e-07], [1.3e-07, 1.3e-07, 1.3e-07]], [[1.3e-07, 1.3e-07, 1.3e-07], [1.3e-07, 1.3e-07, 1.3e-07]], [[1.3e-07, 1.3e-07, 1.3e-07], [1.3e-07, 1.3e-07, 1.3e-07]]]], "float64")
error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)
assert np.all(error <= allowed), f"found {found}, expected {expected}"
