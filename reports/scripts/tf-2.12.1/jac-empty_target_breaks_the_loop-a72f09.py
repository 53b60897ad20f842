# jac/empty_target_breaks_the_loop: raises TypeError ('NoneType' object is not iterable), expected
# ValueError (JAC-07). Seen on tf==2.12.1.
import tensorflow as tf


def program(tf):
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape(persistent=True) as tape:
        y = x[0:0]
    return tape.jacobian(y, x, experimental_use_pfor=False)


try:
    program(tf)
except Exception as error:
    assert 'ValueError' in [c.__name__ for c in type(error).__mro__], error
else:
    raise AssertionError('expected ValueError')
