"""The search for faults with generated tape programs."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tapecheck.core.arrays import Frozen
from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.core.verdict import Failure, Verdict
from tapecheck.script import Inputs
from tapecheck.subject.supervisor import Host
from tapecheck.tapes.causes import blame, earliest
from tapecheck.tapes.generator.options import GeneratorOptions
from tapecheck.tapes.generator.strategies import jittered, stream
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.features import features_of, is_one_gradient, ops_of
from tapecheck.tapes.program.printer import Inexpressible
from tapecheck.tapes.program.reference_run import ReferenceRun
from tapecheck.tapes.runs import Attempt, PrintedProgram, TapePrinter, printed
from tapecheck.tapes.shrinking import shrink
from tapecheck.tapes.trial import verdict_on

# More inputs spread the cost of drawing, judging and compiling. But they keep every branch and
# every event, so they can only find a wrong number: a fault of the tape takes a new program.
_INPUTS_OF_ONE_GRADIENT = 8
_INPUTS_ONCE_COMPILED = 3


def explore(
    host: Host,
    seed: int,
    scope: Scope,
    budget: SearchBudget,
    stretch: int = 0,
    pairs: Iterable[str] = (),
) -> None:
    """Draw and try programs until the budget is spent, and report each new cause, shrunk.

    `pairs` are the pairs of features that the run has already tried on this subject.
    """
    if host.subject.framework.part(TapePrinter) is None:
        return
    options = replace(options_for(host, scope), stretch=stretch)
    if options.is_empty or budget.spent:
        return
    search = _Search(host, budget, np.random.default_rng(abs(seed)))
    for run in stream(options, seed, pairs):
        search.try_program(run)
        if budget.spent:
            return


def options_for(host: Host, scope: Scope) -> GeneratorOptions:
    subject = host.subject
    printer = subject.framework.part(TapePrinter)
    assert printer is not None
    options = GeneratorOptions(
        has_tape=printer.has_tape,
        compiles_each_op=replace(subject, mode="eager").compiles,
        mode=subject.mode,
        only_ops=scope.ops,
        only_dtypes=scope.dtypes,
        traces_derivatives=printer.traces_derivatives(host.about),
    )
    return replace(options, lacks=host.lacks) if printer.has_tape else options


def inputs_for(program: PrintedProgram, rng: np.random.Generator) -> list[Inputs]:
    """The program's own inputs, and as many near them as are worth their cost."""
    run, mode = program.run, program.host.subject.mode
    if mode == "eager" and is_one_gradient(run):
        count = _INPUTS_OF_ONE_GRADIENT
    else:
        count = _INPUTS_ONCE_COMPILED if program.printer.compiles_once(run, mode) else 1
    return [run.inputs, *(jittered(run, rng) for _ in range(count - 1))]


class _Search:
    def __init__(self, host: Host, budget: SearchBudget, rng: np.random.Generator) -> None:
        self._host, self._budget, self._rng = host, budget, rng
        self._outcomes: dict[str, Failure] = {}
        """What each cause turned out to be, once a program that showed it was shrunk."""

    def try_program(self, run: ReferenceRun) -> None:
        try:
            program = PrintedProgram(run, self._host)
        except Inexpressible as reason:
            self._budget.record(run.program, [Verdict(status="unsupported", reason=str(reason))])
            return
        inputs = inputs_for(program, self._rng)
        attempts = program.attempts(inputs)
        verdicts = [verdict_on(program, attempt) for attempt in attempts if not attempt.symptom]
        failed = [pair for pair in zip(inputs, attempts, strict=False) if pair[1].symptom]
        if failed:
            verdicts.append(self._explain(program, *failed[0]))
        self._budget.record(run.program, verdicts, features_of(program.run), ops_of(run.check))

    def _explain(self, program: PrintedProgram, inputs: Inputs, attempt: Attempt) -> Verdict:
        check = s.TapeCheck(program.run.program, tuple(map(Frozen.of, inputs)))
        failed = printed(check, self._host)
        if not failed:
            return Verdict(status="inconclusive", reason="branch")
        failed, attempt = earliest(failed, attempt)
        blamed = blame(failed, attempt, self._budget.is_news)
        verdict = verdict_on(failed, attempt, blamed)
        if not (failure := verdict.failure):
            return verdict
        if failure.cause not in self._outcomes and self._budget.is_news(failure.cause):
            if alone := blamed.smaller and printed(blamed.smaller, self._host):
                failed, attempt = alone, alone.attempt()
            witness, last = earliest(*shrink(failed, attempt, self._budget))
            shrunk = verdict_on(witness, last).failure
            self._budget.report(witness.run.check if shrunk else check, shrunk or failure)
            self._outcomes[failure.cause] = shrunk or failure
        return replace(verdict, failure=self._outcomes.get(failure.cause, failure))
