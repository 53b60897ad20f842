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
    whole, spoil = getattr(owner, name), _spoiler(tf, how)

    def spoil_floats(y):
        return spoil(y) if y.dtype.is_floating or y.dtype.is_complex else y

    def broken(*operands, **arguments):
        return tf.nest.map_structure(spoil_floats, whole(*operands, **arguments))

    _replaced.append((owner, name, whole))
    setattr(owner, name, broken)


def _spoiler(tf, how):
    def fail(y):
        raise tf.errors.InternalError(None, None, "CUDA_ERROR_ILLEGAL_ADDRESS")

    @tf.custom_gradient
    def steeper(y):
        return y * 1, lambda upstream: tf.convert_to_tensor(upstream) * FACTOR

    spoilers = (lambda y: y * float("nan"), lambda y: y * FACTOR, steeper, tf.stop_gradient, fail)
    return dict(zip(BREAKS, spoilers, strict=True))[how]
