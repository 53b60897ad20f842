"""Breaking one function of TensorFlow. This runs in the subject's process."""

from functools import reduce

BREAKS = ("nan-value", "scaled-value", "scaled-gradient", "no-gradient", "internal-error")
FACTOR = 1.01

_replaced = []


def plant(tf, op=None, how=None):
    """Mend what was broken before, and then break `op`, if one is given."""
    while _replaced:
        setattr(*_replaced.pop())
    if op is None:
        return
    *path, name = op.split(".")
    owner = reduce(getattr, path, tf)
    _replaced.append((owner, name, getattr(owner, name)))
    setattr(owner, name, spoiled(tf, getattr(owner, name), how))


def spoiled(tf, whole, how, is_value_alone=False):
    """With `is_value_alone`, a scaled value keeps its gradient: else the two would still agree."""

    def fail(y):
        raise tf.errors.InternalError(None, None, "CUDA_ERROR_ILLEGAL_ADDRESS")

    def larger(y):
        return y + tf.stop_gradient(y) * (FACTOR - 1) if is_value_alone else y * FACTOR

    @tf.custom_gradient
    def steeper(y):
        return y * 1, lambda upstream: tf.convert_to_tensor(upstream) * FACTOR

    spoilers = (lambda y: y * float("nan"), larger, steeper, tf.stop_gradient, fail)
    spoil = spoilers[BREAKS.index(how)]

    def spoil_floats(y):
        return spoil(y) if y.dtype.is_floating or y.dtype.is_complex else y

    def broken(*operands, **arguments):
        return tf.nest.map_structure(spoil_floats, whole(*operands, **arguments))

    return broken
