"""The user's own toy functions, for `check_gradient` and `audit`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tapecheck.live.guard import Guard
from tapecheck.live.seam import Function, Live, Parameter, refusing
from tapecheck.numeric.floats import Results, Values


class ToyFunction(Function):
    def __init__(self, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]) -> None:
        super().__init__(LIVE, guard, fn, args)
        for position, argument in enumerate(self.arguments):
            if LIVE.owns(argument) and argument.dtype.kind == "f":
                self.leaves.append(Parameter(self.names[position], argument, position))
        with refusing(fn):
            result = self.call()
        self.forms = [np.zeros_like(result)] if LIVE.owns(result) else []

    def run(self, values: Values, seeds: Sequence[Values]) -> Results:
        if not seeds:
            return [np.asarray(self.call(values))]
        [[cotangent]] = seeds
        gradients: list[Any] = [np.zeros_like(x) for x in values]
        for k, gradient in enumerate(gradients):
            for entry in range(gradient.size):
                moved = [x.astype(complex) for x in values]
                moved[k].flat[entry] += 1e-20j
                gradient.flat[entry] = np.sum(cotangent * self.call(moved).imag) / 1e-20
        return gradients


class ToyLive(Live):
    name = "toy"

    def owns(self, value: Any) -> bool:
        return isinstance(value, np.ndarray | np.generic)

    def function(self, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]) -> Function:
        return ToyFunction(guard, fn, args)


LIVE = ToyLive()
