"""What a folder's fuzzing runs have found and visited, so that the next can resume."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from tapecheck.core.errors import UsageError
from tapecheck.core.files import read_text, write_atomically
from tapecheck.core.records import convert, parse_json, require_format
from tapecheck.core.results import Finding
from tapecheck.run.corpus import Witness, witness_from
from tapecheck.run.output import JOURNAL, MOST_MEGABYTES, prepare

FORMAT = 1


class _Contents(msgspec.Struct):
    format: int = FORMAT
    runs: int = 0
    visits: dict[str, dict[str, int]] = {}
    findings: dict[str, Finding] = {}
    """By id. None is ever dropped, even if a later run cannot make it fail."""


class Journal:
    def __init__(self, out: Path) -> None:
        self._out, self._path = out, out / JOURNAL
        self._contents = _Contents()
        if self._path.exists():
            data = parse_json(read_text(self._path, most_megabytes=MOST_MEGABYTES), self._path)
            require_format(data, self._path, newest=FORMAT, of="a fuzzing journal")
            self._contents = convert(data, _Contents, self._path)
        self._contents.runs += 1
        self.run = self._contents.runs
        """This run's number in the folder, from 1."""

    def visits(self, subject: str) -> Counter[str]:
        """A live counter: what is added to it is saved."""
        counter = self._contents.visits[subject] = Counter(self._contents.visits.get(subject))
        return counter

    @property
    def all_findings(self) -> list[Finding]:
        return list(self._contents.findings.values())

    def findings(self, subject: str) -> dict[str, Finding]:
        """By cause."""
        return {f.cause: f for f in self.all_findings if f.subject == subject}

    def witnesses(self, subject: str) -> dict[str, Witness]:
        return {
            cause: witness_from(finding.witness, f"{self._path}: {finding.id}")
            for cause, finding in self.findings(subject).items()
            if finding.witness
        }

    def add(self, finding: Finding) -> None:
        write_atomically(self._out / finding.script, finding.source)
        self._contents.findings[finding.id] = finding

    def save(self) -> None:
        write_atomically(self._path, msgspec.json.encode(self._contents).decode() + "\n")


@contextmanager
def journal_of(out: Path) -> Iterator[Journal]:
    """It is read only once the folder is ours, or a run that is ending would be written over."""
    prepare(out)
    try:
        lock = FileLock(out / f".{JOURNAL}.lock").acquire(blocking=False)
    except Timeout:
        raise UsageError(f"another run is fuzzing into {out}: give another --out") from None
    with lock:
        yield Journal(out)
