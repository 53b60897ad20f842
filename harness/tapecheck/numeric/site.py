"""What the judge needs of the thing that it judges, be that one op or a whole function."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import ml_dtypes
import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.numeric.fit import Line
from tapecheck.numeric.floats import (
    Results,
    eps_of,
    finite,
    is_symmetric,
    length,
    slope_of,
    widen,
)
from tapecheck.numeric.tolerances import band

Moves: TypeAlias = Mapping[Any, Array]
"""An array for some of a site's inputs, by their keys."""

# A fit keeps nine copies of the outputs, so those of a large op are summed into this many.
_BUCKETS = 4096


class Site(ABC):
    """A function at one point, with a cotangent for each output that matters."""

    inputs: Moves
    cotangents: Results
    eps: float
    """Of the coarsest float in which its gradient is computed."""
    widest: float
    """The `eps` of the floats in which `values` is asked to compute."""
    is_users: bool
    """Whether it is the user's code, which has to prove itself; else one op of a framework."""
    is_costly = False
    """Whether it is so many ops that one line has to do where several would be tried."""
    has_corner = True
    """Whether its gradient at a kink may be the slope of one side, and that must not go unseen."""
    surroundings = 0.0
    """The size of any other numbers that its gradient is rounded among."""

    @abstractmethod
    def values(self, moved: Moves) -> Sequence[Any]:
        """Its outputs with some inputs replaced. Outside its domain they are NaN."""

    @abstractmethod
    def gradient(
        self, key: Any, cotangents: Results, moved: Moves | None = None, *, wide: bool = False
    ) -> Array | None:
        """It raises if it cannot be taken at other inputs, or in the floats of `values`."""

    def require_faithful(self) -> None:  # noqa: B027
        """Raise if `values` is not the function whose gradient was taken."""

    def narrowed(self) -> "Site | None":
        """The same with its values in its own dtype, if that can be another function."""
        return None

    def under(self, cotangents: Results) -> Self:
        other = copy.copy(self)
        other.cotangents = cotangents
        vars(other).pop("weights", None)
        return other

    @cached_property
    def centre(self) -> Results:
        return self.outputs({})

    @cached_property
    def weights(self) -> Results:
        return [None if g is None else widen(g).conj() for g in self.cotangents]

    @cached_property
    def values_eps(self) -> float:
        return max(self.widest, eps_of(*(y.dtype for y in self.centre if y is not None)))

    @cached_property
    def smallest(self) -> float:
        """Numbers below it may be flushed to zero. Only float16 keeps its subnormal ones."""
        arrays = (x for x in (*self.inputs.values(), *self.cotangents) if x is not None)
        forms = (ml_dtypes.finfo(x.dtype) for x in arrays)
        return max(float(f.smallest_subnormal if f.dtype == "float16" else f.tiny) for f in forms)

    def outputs(self, moved: Moves) -> Results:
        pairs = zip(self.values(moved), self.cotangents, strict=True)
        return [None if g is None else np.asarray(y) for y, g in pairs]

    def changes(self, directions: Moves, step: float) -> Results:
        """Of each output, for a unit of the step."""
        moved = {key: np.asarray(self.inputs[key] + step * d) for key, d in directions.items()}
        pairs = zip(self.centre, self.outputs(moved), strict=True)
        return [None if x is None or y is None else _change(x, y) / step for x, y in pairs]

    def line(self, directions: Moves, cotangents: Results) -> Line:
        def at(t: float) -> Array:
            with suppress(Exception):  # A long step may leave the domain.
                return _folded(weighted(cotangents, self.changes(directions, t))) * t
            return np.array(np.nan)

        return Line(at, np.sqrt(_folded(self.sizes(cotangents) ** 2)), self.values_eps)

    def sizes(self, cotangents: Results) -> Array:
        """What each output adds to the target."""
        return weighted(cotangents, [y if y is None else finite(y) for y in self.centre])


@dataclass(frozen=True)
class Along:
    """The gradient that is claimed for one input of a site."""

    site: Site
    key: Any
    claim: Array

    @classmethod
    def of(cls, site: Site, key: Any, gradient: Array | None) -> "Along":
        known = np.zeros_like(site.inputs[key]) if gradient is None else gradient
        return cls(site, key, widen(known))

    @property
    def value(self) -> Array:
        return self.site.inputs[self.key]

    @cached_property
    def is_symmetric(self) -> bool:
        """An op such as Cholesky's takes its matrix to be symmetric, and gives such a gradient."""
        close = band(self.site.eps)
        return is_symmetric(self.value, close) and is_symmetric(self.claim, close)

    def again(self, cotangents: Results, moved: Moves | None = None, wide: bool = False) -> Array:
        """The same gradient under other cotangents, at other inputs or in wider floats."""
        gradient = self.site.gradient(self.key, cotangents, moved, wide=wide)
        return np.zeros_like(self.claim) if gradient is None else finite(gradient)

    def under(self, cotangents: Results) -> Array:
        return self.claim if cotangents is self.site.cotangents else self.again(cotangents)

    def slope(self, direction: Array) -> float:
        return slope_of(self.claim, direction)

    def ambient(self, direction: Array, cotangents: Results) -> float:
        """The size of the numbers that a slope is rounded among."""
        shares = direction / np.maximum(np.abs(finite(self.value)), 1)
        reach = length(shares) / np.sqrt(int(np.count_nonzero(shares)) or 1)
        return float(max(length(self.site.sizes(cotangents)), self.site.surroundings) * reach)


def weighted(cotangents: Results, outputs: Results) -> Array:
    """In one vector. An output with no weight adds nothing, even if it is NaN."""
    pairs = ((widen(g), y) for g, y in zip(cotangents, outputs, strict=True) if g is not None)
    return np.concatenate([np.where(g == 0, 0, (g.conj() * y).real).ravel() for g, y in pairs])


def _change(before: Array, after: Array) -> Array:
    return np.where(after == before, 0, widen(after) - widen(before))


def _folded(parts: Array) -> Array:
    if parts.size <= _BUCKETS:
        return parts
    folded: Array = np.pad(parts, (0, -parts.size % _BUCKETS)).reshape(-1, _BUCKETS).sum(axis=0)
    return folded
