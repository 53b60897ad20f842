"""The search for faults with generated tape programs."""

from dataclasses import replace

import numpy as np

from tapecheck.arrays import Frozen
from tapecheck.program.tape import jax_printer, printer
from tapecheck.program.tape import syntax as s
from tapecheck.program.tape.features import features_of, is_one_gradient
from tapecheck.program.tape.palette import Palette
from tapecheck.program.tape.printer import Inexpressible
from tapecheck.program.tape.rehearsal import Rehearsal
from tapecheck.program.tape.strategies import jittered, stream
from tapecheck.script import Inputs
from tapecheck.search.ledger import Ledger, Scope
from tapecheck.search.tape_shrinker import shrink
from tapecheck.subject.supervisor import Host
from tapecheck.trial.tape_causes import culprit, earliest
from tapecheck.trial.tape_runs import Attempt, Staged, staged
from tapecheck.trial.tapes import verdict_on
from tapecheck.verdict import Failure, Verdict

# More inputs spread the cost of drawing, judging and compiling. But they keep every branch and
# every event, so they can only find a wrong number: a fault of the tape takes a new program.
_INPUTS_OF_ONE_GRADIENT = 8
_INPUTS_ONCE_COMPILED = 3


def explore(host: Host, seed: int, scope: Scope, ledger: Ledger, stretch: int = 0) -> None:
    """Draw and try programs until the ledger is spent, and report each new cause, shrunk."""
    palette = replace(palette_for(host, scope), stretch=stretch)
    if palette.is_empty or ledger.spent:
        return
    search = _Search(host, ledger, np.random.default_rng(abs(seed)))
    for run in stream(palette, seed):
        search.try_program(run)
        if ledger.spent:
            return


def palette_for(host: Host, scope: Scope) -> Palette:
    subject = host.subject
    palette = Palette(
        dialect=subject.dialect,
        mode=subject.mode,
        only_ops=scope.ops,
        only_dtypes=scope.dtypes,
        is_tensorflow=bool(host.about.tensorflow),
    )
    return palette if subject.dialect == "jax" else replace(palette, lacks=host.lacks)


def inputs_for(program: Staged, rng: np.random.Generator) -> list[Inputs]:
    """The program's own inputs, and as many near them as are worth their cost."""
    run = program.run
    return [run.inputs, *(jittered(run, rng) for _ in range(_input_count(program) - 1))]


def _input_count(program: Staged) -> int:
    run, subject = program.run, program.host.subject
    if subject.mode == "eager" and is_one_gradient(run):
        return _INPUTS_OF_ONE_GRADIENT
    if subject.dialect == "jax":
        compiles_once = jax_printer.compiles_once(run, subject.mode)
    else:
        compiles_once = subject.mode != "eager" and printer.compiles_once(run)
    return _INPUTS_ONCE_COMPILED if compiles_once else 1


class _Search:
    def __init__(self, host: Host, ledger: Ledger, rng: np.random.Generator) -> None:
        self._host, self._ledger, self._rng = host, ledger, rng
        self._outcomes: dict[str, Failure] = {}
        """What each cause turned out to be, once a program that showed it was shrunk."""

    def try_program(self, run: Rehearsal) -> None:
        try:
            program = Staged(run, self._host)
        except Inexpressible as reason:
            self._ledger.record(run.program, [Verdict(status="unsupported", reason=str(reason))])
            return
        inputs = inputs_for(program, self._rng)
        attempts = program.attempts(inputs)
        verdicts = [verdict_on(program, attempt) for attempt in attempts if not attempt.symptom]
        failed = [pair for pair in zip(inputs, attempts, strict=True) if pair[1].symptom]
        if failed:
            verdicts.append(self._explain(program, *failed[0]))
        self._ledger.record(run.program, verdicts, features_of(program.run))

    def _explain(self, program: Staged, inputs: Inputs, attempt: Attempt) -> Verdict:
        check = s.TapeCheck(program.run.program, tuple(map(Frozen.of, inputs)))
        failed = staged(check, self._host)
        if not failed:
            return Verdict(status="inconclusive", reason="branch")
        failed, attempt = earliest(failed, attempt)
        blamed = culprit(failed, attempt, self._ledger.is_news)
        verdict = verdict_on(failed, attempt, blamed)
        if not (failure := verdict.failure):
            return verdict
        if failure.cause not in self._outcomes and self._ledger.is_news(failure.cause):
            if alone := blamed.smaller and staged(blamed.smaller, self._host):
                failed, attempt = alone, alone.attempt()
            witness, last = earliest(*shrink(failed, attempt, self._ledger))
            shrunk = verdict_on(witness, last).failure
            self._ledger.report(witness.run.check if shrunk else check, shrunk or failure)
            self._outcomes[failure.cause] = shrunk or failure
        return replace(verdict, failure=self._outcomes.get(failure.cause, failure))
