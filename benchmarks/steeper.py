"""Making one gradient rule of a framework 1% too large. This runs in the subject's process.

An op is named as `audit` names it, so nothing here knows which rows of the table run it.
"""

import gc
from contextlib import ExitStack

FACTOR = 1.01

_planted = ExitStack()
_now = [None]


def plant(framework, op=None):
    """Mend what was broken before."""
    if op != _now[0]:
        _planted.close()
        _now[0] = op
        if op:
            {"tf": _tensorflow, "jax": _jax, "torch": _torch}[framework](op)


def _replace(table, key, value):
    _planted.callback(table.__setitem__, key, table[key])
    table[key] = value


def _tensorflow(op):
    import tensorflow as tf
    from tensorflow.python.framework import ops

    entry = ops.gradient_registry._registry[op]
    rule = entry["type"]

    def larger(g):
        return None if g is None else tf.convert_to_tensor(g) * FACTOR

    _replace(entry, "type", lambda node, *gs: rule(node, *map(larger, gs)))


def _jax(op):
    import jax
    from jax.interpreters import ad

    def larger(dy):
        return dy if type(dy) is ad.Zero or dy.dtype == jax.dtypes.float0 else dy * FACTOR

    def steeper(rule):
        def jvp(*args, **params):
            y, dy = rule(*args, **params)
            return y, jax.tree.map(larger, dy, is_leaf=lambda x: type(x) is ad.Zero)

        return jvp

    for primitive in [x for x in ad.primitive_jvps if x.name == op]:
        _replace(ad.primitive_jvps, primitive, steeper(ad.primitive_jvps[primitive]))
    gc.unfreeze()  # The host has frozen what it imported, which hides that from the search.
    for function in gc.get_referrers(jax.custom_jvp):
        if type(function) is jax.custom_jvp and getattr(function, "__name__", "") == op:
            _replace(vars(function), "jvp", steeper(function.jvp))
    jax.clear_caches()
    _planted.callback(jax.clear_caches)


def _torch(op):
    import torch

    class Steeper(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            y = func(*args, **kwargs or {})
            if getattr(func, "__name__", "").strip("_") == op and getattr(y, "grad_fn", None):
                y.register_hook(lambda g: None if g is None else g * FACTOR)
            return y

    _planted.enter_context(Steeper())
