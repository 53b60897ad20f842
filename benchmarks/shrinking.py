"""What each way of shrinking makes of the same failing programs, and at what cost.

    python benchmarks/shrinking.py [--seed N] [NAME ...]

For each faulty tape, programs are drawn as `fuzz` draws them until one fails. Hypothesis shrinks
it, as in a user's test of `programs()`. Then the edits that `fuzz` uses shrink it, and again with
each kind of edit left out. The table has the means. CPU seconds are this process's, without those
of the subject, where a run of a real framework costs far more.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import NamedTuple
from unittest.mock import patch

import hypothesis
import numpy as np

from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.core.memory import collect_seldom
from tapecheck.frameworks import parse_subject
from tapecheck.subject.supervisor import Host
from tapecheck.tapes import shrinking
from tapecheck.tapes.generator.strategies import reference_runs
from tapecheck.tapes.program.edits import EDITS, Edit, rebuilt, renumbered
from tapecheck.tapes.program.reference_run import ReferenceRun
from tapecheck.tapes.runs import PrintedProgram, printed
from tapecheck.tapes.search import options_for
from tapecheck.tests.faulty_tapes import FAULTS


class Moment(NamedTuple):
    program: PrintedProgram
    runs: int
    seconds: float

    @classmethod
    def of(cls, program: PrintedProgram) -> "Moment":
        return cls(program, program.host.runs, time.process_time())

    def since(self, start: "Moment") -> tuple[float, ...]:
        source = self.program.plain.source
        entries = sum(x.size for x in self.program.run.inputs)
        cost = self.runs - start.runs, self.seconds - start.seconds
        return shrinking.lines_of(source), len(source), entries, *cost


def by_hypothesis(host: Host, seed: int) -> list[Moment]:
    """Each failing program of one batch, from the one drawn to the one that it is shrunk to."""
    failures: list[Moment] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=9,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=[hypothesis.HealthCheck.too_slow],
    )
    @hypothesis.given(reference_runs(options_for(host, Scope())))
    def conforms(run: ReferenceRun) -> None:
        program = printed(renumbered(rebuilt(run)), host)
        if program and program.attempt().symptom:
            failures.append(Moment.of(program))
            raise AssertionError

    with suppress(AssertionError):
        conforms()
    return failures


def by_edits(failed: PrintedProgram, edits: Sequence[Edit]) -> tuple[float, ...]:
    start = Moment.of(failed)
    with patch.object(shrinking, "EDITS", edits):
        shrunk, _ = shrinking.shrink(failed, failed.attempt(), SearchBudget(seconds=600, grace=0))
    return Moment.of(shrunk).since(start)


def rows(name: str, seed: int) -> Iterator[tuple[str, tuple[float, ...]]]:
    with Host(parse_subject(f"tapecheck.tests.faulty_tapes:{name}")) as host:
        batches = (by_hypothesis(host, hash((seed, number))) for number in count())
        drawn, *_, shrunk = next(filter(None, batches))
        yield "as drawn", drawn.since(drawn)
        yield "Hypothesis", shrunk.since(drawn)
        yield "edits", by_edits(drawn.program, EDITS)
        for edit in EDITS:
            others = [other for other in EDITS if other is not edit]
            yield f"edits but {edit.__name__.strip('_')}", by_edits(drawn.program, others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=FAULTS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    collect_seldom()
    table = defaultdict(list)
    for name in options.names:
        for way, figures in rows(name, options.seed):
            table[way].append(figures)
    print(f"{'':26}      lines characters    entries       runs    seconds")
    for way, all_figures in table.items():
        print(f"{way:26}" + "".join(f"{mean:11.2f}" for mean in np.mean(all_figures, axis=0)))


if __name__ == "__main__":
    main()
