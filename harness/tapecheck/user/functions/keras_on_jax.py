"""Keras's variables on its JAX back end, which a function reads without being given them."""

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any


@dataclass
class KerasTraffic:
    """The variables that were read and written, by their ids."""

    read: dict[int, Any] = field(default_factory=dict)
    written: Collection[int] = ()


@contextmanager
def keras_state(values: Iterable[tuple[Any, Any]]) -> Iterator[KerasTraffic]:
    """Let these variables hold these values, and keep every write from the real ones."""
    keras, traffic = sys.modules.get("keras"), KerasTraffic()
    if keras is None or not hasattr(keras, "StatelessScope") or keras.backend.backend() != "jax":
        yield traffic
        return
    scope = keras.StatelessScope()
    # Past the constructor, which would cast each value back to its variable's dtype.
    given = {id(variable): value for variable, value in values}
    scope.state_mapping.update(given)
    current = scope.get_current_value

    def noting(variable: Any) -> Any:
        traffic.read[id(variable)] = variable
        return current(variable)

    scope.get_current_value = noting
    with scope:
        yield traffic
    traffic.written = {key for key, now in scope.state_mapping.items() if now is not given.get(key)}
