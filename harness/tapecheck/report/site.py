"""Any number of results as a static site: one page, a badge a subject, and the scripts."""

import base64
import hashlib
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2
import msgspec

from tapecheck.core.files import refuse_foreign, write_atomically
from tapecheck.core.results import STATUSES, Results
from tapecheck.report.badge import badge_of
from tapecheck.report.causes import CauseSightings, causes_of
from tapecheck.report.cleaning import cleaned
from tapecheck.report.columns import Column, columns_of, file_name
from tapecheck.report.payload import payload

# The files of the page's script share one scope, and each uses only those before it.
_SCRIPTS = (
    "dom", "address", "data", "marks", "matrix", "filters", "code", "plot", "defects", "findings",
    "own", "upgrade", "changes", "checks", "rules", "porting", "coverage", "ops", "runs",
    "search", "newest", "overview", "main",
)  # fmt: skip
_STYLES = ("theme", "page", "marks", "matrix", "parts")

# A results file may come from anyone, so it does not get to name a file outside a folder of ours.
_PLAIN_SCRIPT_PATH = re.compile(r"[\w-]+(/\w[\w.,=+-]{0,200})+\.py", re.ASCII)

_BADGE_SIGNATURE = rb'<svg [^>]* height="20" role="img">.*textLength'

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tapecheck.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def write_site(results: Sequence[Results], out: Path, *, with_scripts: bool = True) -> None:
    """Write `index.html` and what it links to. The order of `results` makes no difference.

    The page holds every script, and offers it for download even if it has no file of its own.
    """
    distinct = {msgspec.json.encode(run, order="sorted"): run for run in map(cleaned, results)}
    runs = [distinct[key] for key in sorted(distinct, key=lambda k: (distinct[k].run.started, k))]
    columns = columns_of(runs)
    causes = causes_of(columns)

    ops = {name: check.record.op for column in columns for name, check in column.checks.items()}
    badges = {
        column: _TEMPLATES.get_template("badge.svg").render(
            badge=badge_of(column, sum(x in column.checks or column.takes(ops[x]) for x in ops))
        )
        for column in columns
    }
    for column, badge in badges.items():
        refuse_foreign(out / "badges" / f"{column.id}.svg", _BADGE_SIGNATURE)
        _write(out / "badges" / f"{column.id}.svg", badge)

    scripts = _own_scripts(causes) if len(runs) == 1 else _leading_scripts(causes)
    scripts = scripts if with_scripts else {}
    for cause in causes:
        for column, finding in cause.sightings.items():
            if path := scripts.get((cause.name, column)):
                _write(out / path, finding.source)

    data = msgspec.json.encode(payload(runs, columns, causes, badges, scripts), order="sorted")
    script, style = _asset("js", _SCRIPTS), _asset("css", _STYLES)
    page = _TEMPLATES.get_template("index.html").render(
        columns=columns,
        statuses=STATUSES,
        problems=[problem for run in runs for problem in run.problems],
        unexpected=[cause for cause in causes if cause.lead.status == "fail"],
        data=_base64(zlib.compress(data)),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        style=style,
    )
    _write(out / "index.html", page)


def _own_scripts(causes: Sequence[CauseSightings]) -> dict[tuple[str, Column], str]:
    """The report of one run keeps every script, where its results say that it is."""
    paths: dict[str, tuple[str, Column]] = {}
    for cause in causes:
        for column, finding in cause.sightings.items():
            if finding.source:
                plain = _PLAIN_SCRIPT_PATH.fullmatch(finding.script)
                usable = plain and finding.script not in paths
                paths[finding.script if usable else _path(cause, column)] = cause.name, column
    return {owner: path for path, owner in paths.items()}


def _leading_scripts(causes: Sequence[CauseSightings]) -> dict[tuple[str, Column], str]:
    """A merged site keeps a file for each cause and library. The page itself holds the rest."""
    paths = {}
    for cause in causes:
        leaders: dict[str, Column] = {}
        for column, finding in cause.sightings.items():
            if finding.source:
                leaders.setdefault(column.identity.library, column)
        paths.update({(cause.name, column): _path(cause, column) for column in leaders.values()})
    return paths


def _path(cause: CauseSightings, column: Column) -> str:
    return f"scripts/{column.id}/{file_name(cause.name)}.py"


def _write(path: Path, text: str) -> None:
    """A run rewrites its report often, and most files stay as they were."""
    with suppress(OSError):
        if path.read_bytes() == text.encode():
            return
    write_atomically(path, text)


@cache
def _asset(kind: str, names: tuple[str, ...]) -> str:
    folder = files("tapecheck.report") / "assets" / kind
    return "\n".join((folder / f"{name}.{kind}").read_text(encoding="utf-8") for name in names)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
