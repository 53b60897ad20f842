"""Tapes with one planted fault each, to show that the judge bites.

Each is a subject: `tapecheck fuzz -s tapecheck.tests.faulty_tapes:NAME`. `FAULTS` names those that
wrap the reference, `RULES` says what each breaks, and `ON_TENSORFLOW` names those that wrap
TensorFlow, which is imported only when one of them is asked for.
"""

from . import answers, life, ops, tracking  # noqa: F401 (they plant their faults on import)
from .planting import PLANTED, RULES, Wrapper

__all__ = ["FAULTS", "ON_TENSORFLOW", "RULES"]

FAULTS = tuple(PLANTED)
ON_TENSORFLOW = ("tf_watch_ignores_nested_lists",)


def _tf_watch_ignores_nested_lists():
    import tensorflow

    class GradientTape(tensorflow.GradientTape):
        def watch(self, tensor):
            super().watch(tracking.without_nested_lists(tensor))

    return Wrapper(tensorflow, GradientTape=GradientTape)


def __getattr__(name):
    if name in ON_TENSORFLOW:
        return _tf_watch_ignores_nested_lists()
    if name not in PLANTED:
        raise AttributeError(f"there is no faulty tape named {name!r}")
    return PLANTED[name]
