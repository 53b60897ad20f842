"""The fuzzer's generators as Hypothesis strategies, for `tapecheck.assert_conforms`."""

from contextlib import suppress
from functools import lru_cache
from itertools import islice

from hypothesis import strategies as st

from tapecheck.core.budget import Scope
from tapecheck.core.errors import UsageError
from tapecheck.ops.table import resolve
from tapecheck.probes.calls import small_calls
from tapecheck.probes.data import Probe
from tapecheck.probes.plan import Batch
from tapecheck.run.conformance import host_for
from tapecheck.tapes.generator.options import GeneratorOptions
from tapecheck.tapes.generator.strategies import composed
from tapecheck.tapes.program.edits import EDITS, Edit, renumbered
from tapecheck.tapes.program.reference_run import run_on_reference
from tapecheck.tapes.program.syntax import TapeCheck
from tapecheck.tapes.runs import TapePrinter
from tapecheck.tapes.search import options_for

__all__ = ["calls", "programs"]

_FOR_ANY_TAPE = GeneratorOptions(is_shared=True)
_SEEDS = st.integers(0, 2**32 - 1)
# It is seldom False when drawn, and False is what Hypothesis shrinks it to.
_IS_SPARED = st.integers(0, 255).map(bool)
# How many of its nearby programs each of the first few edits may offer.
_OFFERS = (4, 32, 16, 16, 8)


@st.composite
def programs(draw: st.DrawFn, subject: str | None = None) -> TapeCheck:
    """Tape programs with their inputs: those that `subject` can run, or else any tape should.

    A program grows from one seed, which would shrink only to unrelated programs. So each edit that
    could cut it down is a choice too, and Hypothesis shrinks the program by taking them.
    """
    check = _grown(subject, draw(_SEEDS))
    for edit, offers in zip(EDITS, _OFFERS, strict=False):
        for position in reversed(range(offers)):
            if not draw(_IS_SPARED):
                check = _edited(check, edit, position)
    return renumbered(check)


# While it shrinks, Hypothesis makes the same few programs again thousands of times.
@lru_cache(maxsize=256)
def _grown(subject: str | None, seed: int) -> TapeCheck:
    if subject is None:
        return composed(_FOR_ANY_TAPE, seed).check
    if (host := host_for(subject)).subject.framework.part(TapePrinter) is None:
        raise UsageError(f"{subject} takes no tape programs: use calls(op)")
    return composed(options_for(host, Scope()), seed).check


@lru_cache(maxsize=2**14)
def _edited(check: TapeCheck, edit: Edit, position: int) -> TapeCheck:
    """The same check, if the edit has no such offer or leaves no valid program."""
    for offer in _offers(check, edit)[position : position + 1]:
        with suppress(UsageError):
            return run_on_reference(offer).check if offer.inputs else check
    return check


@lru_cache(maxsize=256)
def _offers(check: TapeCheck, edit: Edit) -> list[TapeCheck]:
    return list(islice(edit(run_on_reference(check)), max(_OFFERS)))


@st.composite
def calls(draw: st.DrawFn, op: str) -> Probe:
    """A call of one op, with inputs, a dtype and a way. They shrink to the plainest."""
    row = resolve(op)
    stored = st.sampled_from(row.calls)
    batch = Batch(
        op=row,
        call=draw(stored | small_calls(row) if row.rule else stored),
        dtype=draw(st.sampled_from(row.dtypes)),
        way=draw(st.sampled_from(["gradient", "second", "forward"])),
        sources=draw(st.sampled_from([row.names, *((name,) for name in row.names)])),
        points=draw(st.sampled_from(["special", "extreme", "drawn"])),
        effort=24,
    )
    return draw(st.sampled_from(batch.probes(draw(st.randoms(use_true_random=True)))))
