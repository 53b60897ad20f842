"""The trace of a function, and which of the gradients in it are for training."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.extend import core

from tapecheck.core.arrays import Array
from tapecheck.frameworks.jax.live.notes import GIVEN, Note, equations, notes_in, pruned
from tapecheck.numeric.floats import is_inexact


@dataclass(frozen=True)
class Closed:
    jaxpr: Any
    consts: Sequence[Any]


class StepTrace:
    def __init__(self, traced: Any, rest: Sequence[tuple[int, ...]], *, reads_steps: bool) -> None:
        """`rest` has the shapes of all that the function returns, its loss aside."""
        self._traced, jaxpr = traced, traced.jaxpr
        self.forms = [np.zeros(y.shape, y.dtype) for y in traced.out_avals]
        notes = [note for note in notes_in(jaxpr, GIVEN) if note.could_train and reads_steps]
        is_loss = [y.shape for y in self.forms] == [()]
        used = notes_in(pruned(jaxpr, [is_loss] * len(self.forms)), GIVEN) if notes else []
        # A step that returns new weights, or gradients, may use a gradient again in a later loss.
        self.updates = [x for x in notes if x not in used or _are_among(x.shapes, rest)]
        self.needed = Closed(pruned(jaxpr, [not self.updates] * len(self.forms)), traced.consts)

    @property
    def dtypes(self) -> set[np.dtype[Any]]:
        avals = (var.aval for eqn in equations(self.needed.jaxpr) for var in eqn.outvars)
        dtypes = {getattr(aval, "dtype", None) for aval in avals}
        return {x for x in dtypes if isinstance(x, np.dtype) and is_inexact(x)}

    def hearing(self) -> Callable[[Sequence[Any]], dict[Note, list[list[Array]]]]:
        """It runs the trace compiled, and gives what was heard at each note."""
        notes, run = notes_in(self._traced.jaxpr, GIVEN), core.jaxpr_as_fun(self._traced)
        compiled = jax.jit(lambda *values: run(*values)[:0])

        def hear(values: Sequence[Any]) -> dict[Note, list[list[Array]]]:
            try:
                compiled(*values)
                jax.effects_barrier()
                return {note: note.heard for note in notes}
            finally:
                for note in notes:
                    note.heard = []

        return hear


def _are_among(shapes: Sequence[tuple[int, ...]], others: Sequence[tuple[int, ...]]) -> bool:
    """Under `pmap` the others have an axis more."""
    return any(Counter(shapes) <= Counter(x[k:] for x in others) for k in (0, 1))
