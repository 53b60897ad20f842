"""The files under `--out`: writing them, and reading results back."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from tapecheck.core.errors import UsageError
from tapecheck.core.files import read_text, write_atomically
from tapecheck.core.records import convert, fold_case, parse_json, require_format, unknown
from tapecheck.core.results import FORMAT, Results
from tapecheck.report import junit, markdown
from tapecheck.report.site import write_site

MOST_MEGABYTES = 200
JOURNAL = "journal.json"


def prepare(out: Path) -> None:
    """Learn now, and not after the run, that its results cannot be written."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {out}: {error.strerror}") from None
    if not os.access(out, os.W_OK):
        raise UsageError(f"cannot write in the folder {out}")


def write_results(results: Results, out: Path) -> None:
    write_atomically(out / "results.json", msgspec.json.encode(results).decode() + "\n")


def write_all(results: Results, out: Path) -> None:
    if results.checks:
        _remove_stale_scripts(results, out)
    write_results(results, out)
    write_atomically(out / "junit.xml", junit.render(results))
    write_atomically(out / "summary.md", markdown.render(results))
    write_site([results], out)  # With the findings' scripts.


def _remove_stale_scripts(results: Results, out: Path) -> None:
    """Those of the last `check` in this folder. A fuzzing run's may not be found again."""
    if (out / JOURNAL).exists():
        return
    with suppress(UsageError):
        stale = {f.id for f in read_results(out).findings} - {f.id for f in results.findings}
        for script in out.glob("findings/*.py"):
            if script.stem in stale:
                script.unlink()


def read_results(path: Path) -> Results:
    """`path` is a results file, or the folder that holds one."""
    path = path / "results.json" if path.is_dir() else path
    data = parse_json(read_text(path, most_megabytes=MOST_MEGABYTES), path)
    words = ("kind", "status", "standing", "mode", "dialect")
    try:
        data = fold_case(data, path, words=words, verbatim=("features", "pairs", "witness"))
    except RecursionError:
        raise UsageError(f"{path}: this is not a results file: it is nested too deeply") from None
    require_format(data, path, newest=FORMAT, of="a results file")
    results = convert(data, Results, path)
    names = {subject.name for subject in results.subjects}
    for field in ("findings", "checks", "ops"):
        for index, record in enumerate(getattr(results, field)):
            if record.subject not in names:
                fault = unknown("subject", record.subject, names)
                raise UsageError(f"{path}: {fault} - at `$.{field}[{index}]`")
    return results
