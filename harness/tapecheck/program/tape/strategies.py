"""Hypothesis strategies for tape programs, and batches drawn from them."""

from collections.abc import Iterator
from itertools import count

import hypothesis
import numpy as np
from hypothesis import strategies as st

from tapecheck.arrays import Array
from tapecheck.program.tape.composer import Composer
from tapecheck.program.tape.dice import Dice
from tapecheck.program.tape.palette import Palette
from tapecheck.program.tape.rehearsal import Rehearsal, rehearsing
from tapecheck.program.tape.syntax import Program, TapeCheck

_ROLLS = st.integers(0, 2**24 - 1)

# After ten examples, or at once if it has no health to check, Hypothesis starts to mutate them.
# A third of the mutants are abandoned half drawn, and the rest begin as their parents do.
_BATCH = 9
_UNCHECKED = [x for x in hypothesis.HealthCheck if x is not hypothesis.HealthCheck.filter_too_much]

# Fresh draws would leave the ops' domains far more often.
_JITTER = 0.25


@st.composite
def rehearsals(draw: st.DrawFn, palette: Palette, salt: int = 0) -> Rehearsal:
    """Valid programs, each as the reference ran it. Another `salt` gives other programs."""
    with rehearsing() as run:
        Composer(run, Dice(lambda: draw(_ROLLS), salt), palette).compose()
    return run


def stream(palette: Palette, seed: int) -> Iterator[Rehearsal]:
    """Programs without end and without repeats, the same for the same seed."""
    seen: set[Program] = set()
    for number in count():
        for run in _batch(palette, hash((seed, number))):
            if (program := run.program) not in seen:
                seen.add(program)
                yield run


def _batch(palette: Palette, seed: int) -> list[Rehearsal]:
    drawn: list[Rehearsal] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=_BATCH,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=_UNCHECKED,
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(rehearsals(palette, seed))
    def collect(run: Rehearsal) -> None:
        drawn.append(run)

    collect()
    return drawn


def sample(count: int, seed: int) -> list[TapeCheck]:
    """Checks for a corpus: cheap on every subject, and free of accidental rules."""
    runs = stream(Palette(is_shared=True), seed)
    return [next(runs).check for _ in range(count)]


def jittered(run: Rehearsal, rng: np.random.Generator) -> list[Array]:
    """Inputs near a program's own. Signs and zeros are kept, and so every branch."""
    return [
        np.asarray(value * rng.uniform(1 - _JITTER, 1 + _JITTER, value.shape)).astype(value.dtype)
        if run.is_float(leaf.name)
        else value
        for leaf, value in zip(run.leaves, run.inputs, strict=True)
    ]
