"""TensorFlow with faults in ops that have no definition, as the subject `...planted_ops:tf`."""

import types

import tensorflow


def _spoiled(function, spoil):
    """The gradient is `spoil` of the true one and of the input."""

    def op(x, **args):
        @tensorflow.custom_gradient
        def gate(x):
            return tensorflow.identity(x), lambda upstream: spoil(upstream, x)

        return function(gate(x), **args)

    return op


def _copy(module):
    copy = types.ModuleType(module.__name__)
    vars(copy).update(vars(module))
    return copy


tf = _copy(tensorflow)
tf.image, tf.nn = _copy(tensorflow.image), _copy(tensorflow.nn)
tf.image.rgb_to_yuv = _spoiled(tensorflow.image.rgb_to_yuv, lambda g, x: 1.01 * g)
tf.image.per_image_standardization = _spoiled(
    tensorflow.image.per_image_standardization, lambda g, x: g * x / x
)
tf.image.rgb_to_hsv = lambda x: tensorflow.image.rgb_to_hsv(x) * float("nan")
# The value of its gradient is right, and the slope of its gradient is not.
tf.nn.crelu = _spoiled(tensorflow.nn.crelu, lambda g, x: g + (x - tensorflow.stop_gradient(x)))
