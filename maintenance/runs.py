"""Running checks under each setting that can change a result, and keeping each as it comes."""

import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
from changed import Digests
from packaging.version import Version

from tapecheck.core.errors import UsageError
from tapecheck.core.results import Results
from tapecheck.frameworks import parse_subject
from tapecheck.run.checking import CheckResult, CheckRunner, ResultCollector
from tapecheck.run.processes import end_processes, process_pool
from tapecheck.run.settings import RunConfig, Settings
from tapecheck.run.suite import shipped_by_id
from tapecheck.run.totals import RunInfo
from tapecheck.subject.environments import environment
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Limits

# Libraries choose their kernels by the processor, and can be made to choose an older one's.
AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
OWN = {"TF_ENABLE_ONEDNN_OPTS": "1"}
NO_ONEDNN = {"TF_ENABLE_ONEDNN_OPTS": "0"}


class Done(msgspec.Struct):
    """A line of a job's file."""

    digest: str
    seconds: float
    result: CheckResult


@dataclass(frozen=True)
class Job:
    """Some checks on one subject, under one setting."""

    subject: str
    checks: Digests
    folder: Path
    setting: str = "own"
    variables: dict[str, str] = field(default_factory=OWN.copy)
    python: Path | None = None
    """An environment that has the subject's release, if not the usual one."""

    @property
    def path(self) -> Path:
        return self.folder / f"{self.subject} {self.setting}.jsonl"

    def done(self) -> dict[str, Done]:
        """By check. What was run before the check changed again does not count."""
        done = {}
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with suppress(msgspec.DecodeError):  # It was cut short as the run was stopped.
                one = msgspec.json.decode(line, type=Done)
                if self.checks.get(one.result.check) == one.digest:
                    done[one.result.check] = one
        return done

    def run(self) -> int:
        """In a worker, which is left as it was. Gives how many checks it had to run."""
        before, waiting = dict(os.environ), sorted(self.checks.keys() - self.done().keys())
        subject = parse_subject(self.subject)
        if self.python:
            subject = replace(subject, release=None, python=str(self.python))
        os.environ.update(self.variables)
        try:
            with closing(CheckRunner(Limits())) as runner, self.path.open("ab", 0) as file:
                for name in waiting:
                    began = time.monotonic()
                    result = runner.run(shipped_by_id()[name.lower()], subject)
                    if result.not_run:
                        raise UsageError(result.not_run)
                    result.subject = self.subject
                    for finding in filter(None, [result.finding, *result.passing_errors]):
                        finding.subject = self.subject
                    done = Done(self.checks[name], time.monotonic() - began, result)
                    file.write(b"\n" + msgspec.json.encode(done))
        finally:
            os.environ.clear()
            os.environ.update(before)
        return len(waiting)

    def results(self, *, known: bool) -> Results:
        """Held to the shipped expectations as they are now, or to none."""
        done = self.done()
        checks = [shipped_by_id()[name.lower()] for name in self.checks]
        collector = ResultCollector(checks, RunInfo(""))
        for one in done.values():
            collector.add(one.result)
        results = collector.results(RunConfig(Settings(subjects=[self.subject], known=known)))
        results.run.seconds = sum(one.seconds for one in done.values())
        return results


def variants(job: Job, pythons: Sequence[str]) -> Iterator[Job]:
    """A finished job under the other settings that bear on its subject."""
    subject = parse_subject(job.subject)
    older = OWN | AVX2
    if subject.is_slow:
        return  # Each would take as long again.
    if subject.library == "tf" and Version(str(subject.release)) < Version("2.20"):
        del older["XLA_FLAGS"]  # Its XLA aborts on a flag that it does not know.
    yield replace(job, setting="avx2", variables=older)
    if subject.framework.root == "tf":
        yield replace(job, setting="no-onednn", variables=NO_ONEDNN)
    [usual] = job.results(known=False).subjects
    if usual.version != subject.release:
        raise UsageError(f"{subject.name} calls itself {usual.version}")
    for python in (one for one in pythons if not usual.python.startswith(f"{one}.")):
        if found := _on(python, subject, job.folder):
            yield replace(job, setting=f"python{python}", python=found)


def _on(python: str, subject: Subject, folder: Path) -> Path | None:
    """None if the release was never built for that Python. Any other obstacle is an error."""
    mark = folder / f"{subject.library}=={subject.release} lacks python{python}"
    try:
        return None if mark.exists() else environment(subject, python)
    except UsageError as error:
        if "No solution found" not in str(error):
            raise
        print(f"{subject.library}=={subject.release} cannot be had on Python {python}", flush=True)
        mark.touch()
        return None


def finish(jobs: Sequence[Job], workers: int) -> None:
    pool = process_pool(workers)
    try:
        futures = {pool.submit(job.run): job for job in jobs}
        for future in as_completed(futures):
            job, ran = futures[future], future.result()
            earlier = len(job.checks) - ran
            print(f"{job.subject}, {job.setting}: {ran} run, {earlier} done earlier", flush=True)
    finally:
        end_processes([pool])
