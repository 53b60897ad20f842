# The jacobian raises InvalidArgumentError (Detected unsupported operations when trying to compile
# graph __inference_traced_4311[_XlaMustCompile=true,config_proto=13561319589895757934,executor_type
# =11160318154034397263] on XLA_CPU_JIT: TensorListReserve (No registered [...]). Seen on
# tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


@tf.function(jit_compile=True, autograph=False)
def traced(v0, x0):
    with tf.GradientTape() as t0:
        a0 = tf.while_loop(lambda _: True, lambda a0: [a0 * v0], [x0], maximum_iterations=3)[0]
    g0 = t0.jacobian(a0, v0)
    return [g0]


def program(tf, v0, x0):
    v0 = tf.Variable(v0)
    x0 = tf.constant(x0)
    return traced(v0, x0)


v0 = np.array(2.0, "float32")
x0 = np.array(4.0, "float32")
result = program(tf, v0, x0)
