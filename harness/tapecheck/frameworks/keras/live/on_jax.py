"""Keras's variables on its JAX back end, which a function reads without being given them."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from tapecheck.frameworks.jax.live import LIVE
from tapecheck.frameworks.jax.live.function import JaxFunction, is_differentiable
from tapecheck.frameworks.keras.live.fit import is_a_models_step
from tapecheck.live.guard import Guard
from tapecheck.live.nests import told_apart
from tapecheck.live.seam import Parameter


class KerasOnJaxFunction(JaxFunction):
    """They stand last among the leaves, and no write reaches the real ones."""

    def __init__(self, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]) -> None:
        self._read: dict[int, Any] = {}
        self._written: set[int] = set()
        self.is_pure = is_a_models_step(fn)  # Any other may yet have to build its layers.
        super().__init__(LIVE, guard, fn, args)

    def first_run(self) -> list[Any]:
        outputs = super().first_run()
        weights = [w for w in self._read.values() if w.trainable and is_differentiable(w._value)]
        self.variables = dict(enumerate(weights, len(self.leaves)))
        self.overwritten = [i for i, w in self.variables.items() if id(w) in self._written]
        names = told_apart([*(leaf.name for leaf in self.leaves), *(w.path for w in weights)])
        self.leaves += [
            Parameter(names[i], np.asarray(weight._value), None, is_variable=True)
            for i, weight in self.variables.items()
        ]
        return outputs

    def outputs(self, *values: Any) -> list[Any]:
        scope = keras.StatelessScope()
        # Past the constructor, which would cast each value back to its variable's dtype.
        given = {id(variable): values[i] for i, variable in self.variables.items()}
        scope.state_mapping.update(given)
        current = scope.get_current_value

        def noting(variable: Any) -> Any:
            if id(variable) not in self._read:
                self._read[id(variable)] = variable
                if variable._value is not None:  # Training takes it away, past the scope.
                    self.guard.undo(_give_back, variable, variable._value)
            return current(variable)

        scope.get_current_value = noting
        with scope:
            outputs = super().outputs(*values)
        self._written = {key for key, x in scope.state_mapping.items() if x is not given.get(key)}
        return outputs


def _give_back(variable: Any, value: Any) -> None:
    vars(variable)["_value"] = value
