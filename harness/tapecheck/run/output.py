"""The files under `--out`: writing them, and reading results back."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from tapecheck.core.errors import UsageError
from tapecheck.core.files import read_text, refuse_foreign, write_atomically
from tapecheck.core.records import convert, fold_case, parse_json, require_format, unknown
from tapecheck.core.results import FORMAT, Results
from tapecheck.report import junit, markdown
from tapecheck.report.cleaning import cleaned
from tapecheck.report.site import write_site

MOST_MEGABYTES = 200
JOURNAL = "journal.json"


# How each file of ours has begun, in every release.
_SIGNATURES = {
    "index.html": rb"<!doctype html>.*<title>tapecheck</title>",
    "results.json": rb'.*"format": ?\d.*"subjects"',
    "junit.xml": rb'<\?xml.*<testsuites name="tapecheck"',
    "summary.md": rb"## tapecheck: ",
}


def prepare(out: Path, names: Iterable[str] = _SIGNATURES) -> None:
    """Learn now, and not after the run, that these files cannot be written or are not ours."""
    for name in names:
        refuse_foreign(out / name, _SIGNATURES[name])
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {out}: {error.strerror}") from None
    if not os.access(out, os.W_OK):
        raise UsageError(f"cannot write in the folder {out}")


def write_results(results: Results, out: Path) -> None:
    write_atomically(out / "results.json", msgspec.json.encode(results).decode() + "\n")


def write_all(results: Results, out: Path) -> None:
    """A run that judged nothing leaves an earlier one as it is, and gains a remark to say so."""
    if _is_empty(results) and not _is_empty(_earlier(out)):
        results.remarks.append(f"Nothing was judged, so the earlier results in {out} stay.")
        return
    # A fuzzing run's scripts stay, since it may not find their defects again.
    if results.checks and not (out / JOURNAL).exists() and (earlier := _earlier(out)):
        _remove_stale_scripts(earlier, results, out)
    write_results(results, out)
    write_atomically(out / "junit.xml", junit.render(results))
    write_atomically(out / "summary.md", markdown.render(results))
    write_site([results], out)  # With the findings' scripts.


def _earlier(out: Path) -> Results | None:
    with suppress(UsageError):
        return read_results(out)
    return None


def _is_empty(results: Results | None) -> bool:
    return not results or not any(subject.judged for subject in results.subjects)


def _remove_stale_scripts(earlier: Results, results: Results, out: Path) -> None:
    """One that the user has edited is theirs."""
    current = {finding.id for finding in results.findings}
    stale = {f.id: f.source for f in cleaned(earlier).findings if f.id not in current}
    for script in out.glob("findings/*.py"):
        if script.stem in stale and script.read_bytes() == stale[script.stem].encode():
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
    names = {subject.name.lower(): subject.name for subject in results.subjects}
    for field in ("findings", "checks", "ops"):
        for index, record in enumerate(getattr(results, field)):
            if record.subject.lower() not in names:
                fault = unknown("subject", record.subject, names.values())
                raise UsageError(f"{path}: {fault} - at `$.{field}[{index}]`")
            if record.subject not in names.values():
                record.subject = names[record.subject.lower()]
    return results
