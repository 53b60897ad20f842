# target/too_many_seeds_raise: returns float32([20.0, 40.0]), expected ValueError (TARGET-11). Seen
# on tf==2.20.0.
import tensorflow as tf


def program(tf):
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient(y, x, output_gradients=[10.0, 100.0])


try:
    program(tf)
except Exception as error:
    assert 'ValueError' in [c.__name__ for c in type(error).__mro__], error
else:
    raise AssertionError('expected ValueError')
