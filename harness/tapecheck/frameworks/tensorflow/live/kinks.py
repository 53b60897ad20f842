"""Which ops sit exactly on a kink, so that a difference there can be given its rule."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.frameworks.tensorflow.live.log import Log
from tapecheck.frameworks.tensorflow.live.variables import array_of
from tapecheck.numeric.floats import widen


def _zeros(x: Array, *_: Array) -> int:
    return int((x == 0).sum())


def _equals(x: Array, *others: Array) -> int:
    return int((x == others[0]).sum())


def _repeats(x: Array, *_: Array) -> int:
    return x.size - np.unique(x).size


_KINKS: dict[str, tuple[str, Callable[..., int]]] = {
    **dict.fromkeys(["Abs", "ComplexAbs"], ("KINK-01", _zeros)),
    **dict.fromkeys(["Relu", "LeakyRelu", "Selu"], ("KINK-02", _zeros)),
    "Relu6": ("KINK-02", lambda x, *_: _zeros(x * (x - 6))),
    **dict.fromkeys(["Maximum", "Minimum"], ("KINK-03", _equals)),
    **dict.fromkeys(["Max", "Min", "TopKV2", "MaxPool", "MaxPool3D"], ("KINK-04", _repeats)),
    "Pow": ("KINK-11", _zeros),
    **dict.fromkeys(["Sqrt", "EuclideanNorm"], ("KINK-13", _zeros)),
}


def kinks_in(log: Log) -> Counter[str]:
    found: Counter[str] = Counter()
    for step in log.steps:
        callers = step.place.within
        # tf.norm masks its square root, so its kink shows only in the sum beneath.
        op = "EuclideanNorm" if step.op == "Sum" and "norm" in callers else step.op
        if op in _KINKS and step.inputs[0].is_float:
            rule, count = _KINKS[op]
            kinks = count(*(widen(array_of(node.tensor)) for node in step.inputs))
            found["KINK-05" if "clip_by_value" in callers else rule] += kinks
    return found
