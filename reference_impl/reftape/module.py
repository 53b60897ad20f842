"""Objects that own variables."""

from collections.abc import Iterator
from typing import Any

import reftape.nest as nest
from reftape.variables import Variable


class Module:
    """Finds the variables in its attributes, by name: its own first, then its submodules'."""

    def __init__(self, name: str | None = None) -> None:
        self._name = name

    @property
    def name(self) -> str:
        return getattr(self, "_name", None) or type(self).__name__.lower()

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(part for part in self._parts({id(self)}) if isinstance(part, Variable))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if not variable.trainable)

    @property
    def submodules(self) -> tuple["Module", ...]:
        return tuple(part for part in self._parts({id(self)}) if isinstance(part, Module))

    def _parts(self, seen: set[int]) -> Iterator[Any]:
        own = []
        for leaf in nest.flatten(vars(self)):
            if isinstance(leaf, Variable | Module) and id(leaf) not in seen:
                seen.add(id(leaf))
                own.append(leaf)
        yield from own
        for part in own:
            if isinstance(part, Module):
                yield from part._parts(seen)
