"""`tapecheck check`: the stored checks, dealt to worker processes a few at a time."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import closing

from tapecheck.core.results import Results
from tapecheck.frameworks import parse_subject
from tapecheck.probes.data import Probe
from tapecheck.run.checking import CheckResult, CheckRunner, ResultCollector
from tapecheck.run.parts import part_of, share
from tapecheck.run.processes import end_processes, process_pool
from tapecheck.run.settings import RunConfig, Settings
from tapecheck.run.suite import StoredCheck, shipped_by_id
from tapecheck.run.totals import RunInfo
from tapecheck.subject.environments import make_ready

# Small enough that no worker is left with a long tail of slow checks.
_CHECKS_A_CHUNK = 10


class CheckRun:
    def __init__(self, settings: Settings, info: RunInfo) -> None:
        """Bad settings are refused here, before anything runs."""
        self._settings = settings
        self._config = RunConfig(settings)
        self._checks = self._config.stored_checks()
        self._collector = ResultCollector(self._checks, info)
        in_turn = sorted(enumerate(self._checks), key=lambda pair: _probed_op(pair[1]))
        runs = self._config.runs
        due = [(x, k) for x in self._config.subjects for k, check in in_turn if runs(check, x)]
        names = [f"{subject.name} {self._checks[k].id}" for subject, k in due]
        self._part = part_of(settings.shard, names) if settings.shard else None
        self._places = {
            subject.text: share([k for one, k in due if one == subject], self._part)
            for subject in self._config.subjects
        }
        """For each subject, where its checks are in the list."""
        make_ready(self._config.subjects)

    @property
    def size(self) -> int:
        return sum(map(len, self._places.values()))

    def perform(self, *, workers: int, on_progress: Callable[[int, int], None]) -> Results:
        collector, total = self._collector, self.size
        try:
            with closing(self._in_workers(workers) if workers > 1 else self._here()) as results:
                for result in results:
                    collector.add(result)
                    on_progress(collector.done, total)
        except (KeyboardInterrupt, BrokenExecutor) as error:
            has_died = isinstance(error, BrokenExecutor)
            why = "a worker died" if has_died else "the run was interrupted"
            if missing := total - collector.done:
                collector.problems.append(f"{missing} of {total} checks were not run: {why}")
        return self._results(self._config)

    def _here(self) -> Generator[CheckResult | str]:
        with closing(CheckRunner(self._settings.limits)) as runner:
            for subject, places in self._places.items():
                yield from _each(runner, [self._checks[k] for k in places], subject)

    def _in_workers(self, workers: int) -> Generator[CheckResult | str]:
        chunks = [
            (places[start : start + _CHECKS_A_CHUNK], subject)
            for subject, places in self._places.items()
            for start in range(0, len(places), _CHECKS_A_CHUNK)
        ]
        pool = process_pool(min(workers, max(1, len(chunks))))
        try:
            futures = [pool.submit(_chunk, self._settings, *one) for one in chunks]
            for future in as_completed(futures):
                yield from future.result()
        finally:
            end_processes([pool])

    @property
    def own(self) -> set[str]:
        """The ids of the checks that the user brought."""
        return {one.id for one in self._checks if shipped_by_id().get(one.id.lower()) is not one}

    def regated(self) -> Results:
        """Of the run that was performed, held to the expectations as they are now."""
        return self._results(RunConfig(self._settings))

    def _results(self, config: RunConfig) -> Results:
        results = self._collector.results(config)
        results.run.part = self._part
        return results


def _probed_op(check: StoredCheck) -> str:
    """An op's probes share much of what is compiled, if they meet the same process."""
    return check.content.op if isinstance(check.content, Probe) else ""


def _each(
    runner: CheckRunner, checks: Sequence[StoredCheck], subject: str
) -> Iterator[CheckResult | str]:
    for check in checks:
        try:
            yield runner.run(check, parse_subject(subject))
        except Exception as error:  # Ours, so no finding; and the host may be out of step.
            runner.close()
            name = parse_subject(subject).name
            yield f"{check.id} could not be judged on {name}: {type(error).__name__}: {error}"


_PREPARED: list[tuple[CheckRunner, list[StoredCheck]]] = []
"""A worker's own, made for its first chunk: a user's cases cannot travel between processes."""


def _chunk(settings: Settings, places: list[int], subject: str) -> list[CheckResult | str]:
    if not _PREPARED:
        _PREPARED.append((CheckRunner(settings.limits), RunConfig(settings).stored_checks()))
    [(runner, checks)] = _PREPARED
    return list(_each(runner, [checks[k] for k in places], subject))
