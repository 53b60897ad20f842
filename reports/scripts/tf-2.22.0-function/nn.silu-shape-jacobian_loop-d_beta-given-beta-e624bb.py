# nn.silu(x=[0.75, 1.5], beta=[-1.25, 1.125], given='beta') in float64: the Jacobian without pfor is
# float64[2], expected float64[2, 2]. Seen on tf==2.22.0,mode=function.
import numpy as np
import tensorflow as tf


def op(x, beta):
    return [tf.nn.silu(x, beta)]


@tf.function(autograph=False)
def differentiate(x, beta):
    sources = [beta]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        outputs = op(x, beta)
    blocks = [tape.jacobian(y, sources, experimental_use_pfor=False) for y in outputs]
    return outputs, [block for row in blocks for block in row]


def program(tf, x, beta):
    return differentiate(*map(tf.constant, [x, beta]))


x = np.array([0.75, 1.5], "float64")
beta = np.array([-1.25, 1.125], "float64")
result = program(tf, x, beta)
found = result[1][0]
form = (np.asarray(found).dtype.name, np.asarray(found).shape)
assert form == ('float64', (2, 2)), form
