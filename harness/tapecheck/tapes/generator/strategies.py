"""Hypothesis strategies for tape programs, and batches drawn from them."""

from collections.abc import Callable, Collection, Iterator
from itertools import count

import hypothesis
import numpy as np
from hypothesis import strategies as st

from tapecheck.core.arrays import Array
from tapecheck.tapes.generator.options import GeneratorOptions
from tapecheck.tapes.generator.programs import ProgramGenerator
from tapecheck.tapes.generator.swarm import SwarmRandom
from tapecheck.tapes.program.reference_run import ReferenceRun, running_on_reference
from tapecheck.tapes.program.syntax import Program, TapeCheck

# Hypothesis also draws the literals of whatever local modules are imported, which would make a seed
# give other programs in another process. No literal lies this far out.
_FAR = 3**40
_ROLLS = st.integers(_FAR, _FAR + 2**24 - 1)

# After ten examples, or at once if it has no health to check, Hypothesis starts to mutate them.
# A third of the mutants are abandoned half drawn, and the rest begin as their parents do.
_BATCH = 9
_UNCHECKED = [x for x in hypothesis.HealthCheck if x is not hypothesis.HealthCheck.filter_too_much]

# Fresh draws would leave the ops' domains far more often.
_JITTER = 0.25


def composed(
    options: GeneratorOptions, salt: int, roll: Callable[[], int] = lambda: 0
) -> ReferenceRun:
    """A valid program, as the reference ran it. Another `salt` gives another."""
    with running_on_reference() as run:
        ProgramGenerator(run, SwarmRandom(roll, salt), options).compose()
    return run


@st.composite
def reference_runs(draw: st.DrawFn, options: GeneratorOptions, salt: int = 0) -> ReferenceRun:
    return composed(options, salt, lambda: draw(_ROLLS))


def stream(options: GeneratorOptions, seed: int) -> Iterator[ReferenceRun]:
    """Programs without end and without repeats, the same for the same seed."""
    seen: set[Program] = set()
    for number in count():
        for run in _batch(options, hash((seed, number))):
            if (program := run.program) not in seen:
                seen.add(program)
                yield run


def _batch(options: GeneratorOptions, seed: int) -> list[ReferenceRun]:
    drawn: list[ReferenceRun] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=_BATCH,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=_UNCHECKED,
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(reference_runs(options, seed))
    def collect(run: ReferenceRun) -> None:
        drawn.append(run)

    collect()
    return drawn


def sample(count: int, seed: int, dtypes: Collection[str] = ()) -> list[TapeCheck]:
    """Checks for a corpus: cheap on every subject, and free of accidental rules."""
    runs = stream(GeneratorOptions(is_shared=True, only_dtypes=dtypes), seed)
    return [next(runs).check for _ in range(count)]


def jittered(run: ReferenceRun, rng: np.random.Generator) -> list[Array]:
    """Inputs near a program's own. Signs and zeros are kept, and so every branch."""
    return [
        np.asarray(value * rng.uniform(1 - _JITTER, 1 + _JITTER, value.shape)).astype(value.dtype)
        if run.is_float(leaf.name)
        else value
        for leaf, value in zip(run.leaves, run.inputs, strict=True)
    ]
