"""A script for the same fault on made-up values, which can be shared where the user's cannot."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.numeric.directions import Directions, rulings_on
from tapecheck.numeric.floats import (
    Results,
    draw_like,
    eps_of,
    is_inexact,
    is_symmetric,
    largest,
    widen,
)
from tapecheck.numeric.outcomes import Gap
from tapecheck.numeric.site import Along, Moves, Site
from tapecheck.numeric.tolerances import band
from tapecheck.steps.script import OpScript, storable


def made_up(script: OpScript) -> OpScript | None:
    """None if no values that we can make up show the fault too."""
    if not script.can_be_made_up:
        return None
    rng = np.random.default_rng(0)
    for make in (_spread, _half_zeros, _tied):
        data = {
            name: _like(array, make, rng) if name in script.private else array
            for name, array in script.data.items()
        }
        with suppress(Exception), np.errstate(all="ignore"), script.live.wide():
            if found := _showing(replace(script, data=data)):
                return found
    return None


def _showing(script: OpScript) -> OpScript | None:
    site = _ScriptSite(script)
    along = Along.of(site, "x", site.gradient("x", site.cotangents))
    broken = ~np.isfinite(along.claim)
    if not all(y is None or np.isfinite(y).all() for y in site.centre):
        return None
    if not np.isfinite(script.gap.observed):
        gap = replace(script.gap, direction=broken.astype(along.claim.dtype))
        return (
            replace(script, gap=replace(gap, cotangents=site.cotangents)) if broken.any() else None
        )
    gaps = (x for x in rulings_on(along, Directions(0)) if isinstance(x, Gap))
    return next((replace(script, gap=gap) for gap in gaps), None)


class _ScriptSite(Site):
    """The script's own functions, run here."""

    is_users = True

    def __init__(self, script: OpScript) -> None:
        self._scope: dict[str, Any] = {"__name__": "tapecheck", "np": np, "FLOATS": script.floats}
        self._scope["DATA"] = {name: storable(x) for name, x in script.data.items()}
        self._scope["DTYPES"] = {name: x.dtype.name for name, x in script.data.items()}
        exec("\n".join([script.live.prelude, *script.functions]), self._scope)
        self._names = script.cotangent_names
        self.inputs = {"x": script.data["x"]}
        self.cotangents = [script.data[name] for name in self._names]
        self.eps = eps_of(*(x.dtype for x in script.data.values() if is_inexact(x.dtype)))
        self.widest = eps_of(np.dtype(script.floats))

    def values(self, moved: Moves) -> Sequence[Any]:
        forward, given, wider = (self._scope[name] for name in ("forward", "given", "wider"))
        return list(forward(given("x", wider, moved.get("x")), wider))

    def gradient(
        self, key: Any, cotangents: Results, moved: Moves | None = None, *, wide: bool = False
    ) -> Array | None:
        if moved or wide:
            raise NotImplementedError
        given = (storable(g) for g in cotangents if g is not None)
        self._scope["DATA"].update(zip(self._names, given, strict=True))
        return np.asarray(self._scope["backward"]())


def _like(array: Array, make: Callable[[Array], Array], rng: np.random.Generator) -> Array:
    """Only its shape, its dtype, whether it is negative and its size to a power of two are kept."""
    size = 2.0 ** np.ceil(np.log2(largest(widen(array)) or 1))
    if not is_inexact(array.dtype):
        # No more than the largest that was there, so that an index stays in range.
        return np.asarray(rng.integers(0, size // 2 + 1, array.shape), array.dtype)
    numbers = make(draw_like(array, rng) * rng.uniform(0.1, 0.5, array.shape)) * size
    if is_symmetric(array, band(eps_of(array.dtype))):
        numbers = numbers @ numbers.swapaxes(-1, -2).conj() / size + size * np.eye(array.shape[-1])
    elif array.dtype.kind != "c" and not (widen(array) < 0).any():
        numbers = np.abs(numbers)
    return np.asarray(numbers, array.dtype)


def _spread(numbers: Array) -> Array:
    return numbers


def _half_zeros(numbers: Array) -> Array:
    return numbers * (np.arange(numbers.size).reshape(numbers.shape) % 2)


def _tied(numbers: Array) -> Array:
    return np.full_like(numbers, 0.5)
