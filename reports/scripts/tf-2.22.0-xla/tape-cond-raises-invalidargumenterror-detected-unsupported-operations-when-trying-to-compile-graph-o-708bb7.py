# The gradient raises InvalidArgumentError (Detected unsupported operations when trying to compile
# graph cond_true_228_grad_329_rewritten[] on XLA_CPU_JIT: OptionalNone (No registered
# 'OptionalNone' OpKernel for XLA_CPU_JIT devices compatible with node {{node [...]). Seen on
# tf==2.22.0,mode=xla.
import numpy as np
import tensorflow as tf


def program(tf, v0, x0):
    @tf.function(jit_compile=True, autograph=False)
    def traced0(v0, x0):
        a0 = abs(v0)
        a1 = tf.cond(x0[0] > 0, lambda: tf.identity(a0), lambda: tf.reduce_mean(x0, axis=0))
        return a1
    v0 = tf.Variable(v0)
    x0 = tf.constant(x0)
    with tf.GradientTape() as t0:
        with tf.GradientTape() as t1:
            a1 = traced0(v0, x0)
        g0 = t1.gradient(a1, v0)
    return [g0]


v0 = np.array(0.0, "float32")
x0 = np.array([0.0, 0.0], "float32")
result = program(tf, v0, x0)
