"""Which op sits exactly on a kink, so that a difference there can be given its rule."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.user.callbacks import ExecutedOp, listening, opened_functions
from tapecheck.user.functions.base import Function, Values, widen
from tapecheck.user.functions.in_tensorflow import is_differentiable
from tapecheck.user.numeric.point import evaluate
from tapecheck.user.tracing.places import stack

CONVENTIONS = {
    "KINK-01": "abs at 0: TensorFlow gives 0 and JAX gives 1",
    "KINK-02": "an activation at its corner: the two libraries take different sides",
    "KINK-03": "a tie in maximum or minimum: TensorFlow favours the first, and JAX shares equally",
    "KINK-04": "a tie for the largest or smallest entry, which may be shared in any way",
    "KINK-05": "a clip at its bound: TensorFlow gives the input all, and JAX half",
    "KINK-11": "a power at base 0",
    "KINK-13": "a norm or a square root at 0",
}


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


def rule_at(function: Function, values: Values, nudged: Values) -> str | None:
    """The rule of an op that is on a kink at `values`, and on fewer at `nudged`."""
    return next(iter(_kinks(function, values) - _kinks(function, nudged)), None)


def _kinks(function: Function, values: Values) -> Counter[str]:
    found: Counter[str] = Counter()

    def listen(call: ExecutedOp) -> None:
        if not (call.eager and call.inputs and is_differentiable(call.inputs[0])):
            return
        callers = {frame.f_code.co_name for frame in stack(call.frame)}
        # tf.norm masks its square root, so its kink shows only in the sum beneath.
        op = "EuclideanNorm" if call.op == "Sum" and "norm" in callers else call.op
        if op in _KINKS:
            rule, count = _KINKS[op]
            kinks = count(*(widen(np.asarray(x)) for x in call.inputs))
            found["KINK-05" if "clip_by_value" in callers else rule] += kinks

    # Only names are at stake here, so we may open traced functions.
    with opened_functions(), listening(listen):
        evaluate(function.run, values, [])
    return found
