"""The strategy for tape programs, and a stream of the programs that it gives."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import count

import hypothesis
import numpy as np
from hypothesis import strategies as st

from tapecheck.core.arrays import Array
from tapecheck.core.budget import pairs_of
from tapecheck.tapes.generator.choices import Choices
from tapecheck.tapes.generator.options import GeneratorOptions
from tapecheck.tapes.generator.programs import ProgramGenerator
from tapecheck.tapes.program.features import features_of
from tapecheck.tapes.program.reference_run import ReferenceRun, running_on_reference
from tapecheck.tapes.program.syntax import Program, TapeCheck

# Hypothesis draws ten examples afresh, and then mutates them, following the `target`. That is worth
# its cost only where drawing is cheap beside compiling. Of a longer batch, the best few are run.
_FRESH_BATCH, _MUTATED_BATCH, _BEST_FEW = 9, 19, 6
_UNCHECKED = [x for x in hypothesis.HealthCheck if x is not hypothesis.HealthCheck.filter_too_much]

# Fresh draws would leave the ops' domains far more often.
_JITTER = 0.25


@st.composite
def reference_runs(draw: st.DrawFn, options: GeneratorOptions) -> ReferenceRun:
    """Valid programs, as the reference ran them."""
    with running_on_reference() as run:
        ProgramGenerator(run, Choices(draw), options).compose()
    return run


def stream(
    options: GeneratorOptions, seed: int, pairs: Iterable[str] = ()
) -> Iterator[ReferenceRun]:
    """Programs without end and without repeats, the same for the same arguments.

    A subject that compiles is steered to pairs of features that are not among these `pairs`.
    """
    seen: set[Program] = set()
    reached = set(pairs)
    for number in count():
        key = hash((seed, number))
        for run in _steered(options, key, reached) if options.compiles else _fresh(options, key):
            if (program := run.program) not in seen:
                seen.add(program)
                yield run


def _fresh(options: GeneratorOptions, seed: int) -> list[ReferenceRun]:
    drawn: list[ReferenceRun] = []
    _generate(options, seed, _FRESH_BATCH, drawn.append)
    return drawn


def _steered(options: GeneratorOptions, seed: int, reached: set[str]) -> Iterator[ReferenceRun]:
    """Each in turn adds most to the pairs `reached`."""
    drawn: dict[ReferenceRun, set[str]] = {}

    def score(run: ReferenceRun) -> None:
        drawn[run] = set(pairs_of(features_of(run)))
        hypothesis.target(len(drawn[run] - reached), label="unseen pairs of features")

    _generate(options, seed, _MUTATED_BATCH, score)
    for _ in range(_BEST_FEW):
        best = max(drawn, key=lambda run: len(drawn[run] - reached))
        reached |= drawn.pop(best)
        yield best


def _generate(
    options: GeneratorOptions, seed: int, examples: int, take: Callable[[ReferenceRun], None]
) -> None:
    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        # The phase `target` changes one draw at a time, which mostly gives the same program again.
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=_UNCHECKED,
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(reference_runs(options))
    def generate(run: ReferenceRun) -> None:
        take(run)

    generate()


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
