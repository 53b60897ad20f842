# The gradient raises InvalidArgumentError (Detected unsupported operations when trying to compile
# graph cond_true_32_grad_111_rewritten[] on XLA_CPU_JIT: OptionalFromValue (No registered
# 'OptionalFromValue' OpKernel for XLA_CPU_JIT devices compatible with node {{node [...]). Seen on
# tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


@tf.function(jit_compile=True, autograph=False)
def traced0(x0):
    a0 = tf.cond(x0 > 0, lambda: x0 * x0, lambda: x0 * x0)
    return a0


def program(tf, x0):
    x0 = tf.constant(x0)
    with tf.GradientTape() as t0:
        t0.watch(x0)
        with tf.GradientTape() as t1:
            t1.watch(x0)
            a0 = traced0(x0)
        g0 = t1.gradient(a0, x0)
    return [g0]


x0 = np.array(2.0, "float32")
result = program(tf, x0)
