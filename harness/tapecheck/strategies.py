"""The fuzzer's generators as Hypothesis strategies, for `tapecheck.assert_conforms`."""

from hypothesis import strategies as st

from tapecheck.core.budget import Scope
from tapecheck.core.errors import UsageError
from tapecheck.ops.table import resolve
from tapecheck.probes.batch import Batch
from tapecheck.probes.calls import small_calls
from tapecheck.probes.data import Probe
from tapecheck.run.conformance import host_for
from tapecheck.tapes.generator.options import GeneratorOptions
from tapecheck.tapes.generator.strategies import reference_runs
from tapecheck.tapes.program.edits import rebuilt, renumbered
from tapecheck.tapes.program.syntax import TapeCheck
from tapecheck.tapes.runs import TapePrinter
from tapecheck.tapes.search import options_for

__all__ = ["calls", "programs"]


def programs(subject: str | None = None) -> st.SearchStrategy[TapeCheck]:
    """Tape programs with their inputs: those that `subject` can run, or else any tape should."""
    # A subject starts when the first example is drawn, and not as the test's file is imported.
    runs = st.deferred(lambda: reference_runs(_options(subject)))
    return runs.map(lambda run: renumbered(rebuilt(run)))


def _options(subject: str | None) -> GeneratorOptions:
    if subject is None:
        return GeneratorOptions(is_shared=True)
    if (host := host_for(subject)).subject.framework.part(TapePrinter) is None:
        raise UsageError(f"{subject} takes no tape programs: use calls(op)")
    return options_for(host, Scope())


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
