"""The files that an audit leaves in a folder: a page, its scripts, and the report as JSON."""

from pathlib import Path

import msgspec

from tapecheck.core.errors import UsageError
from tapecheck.core.files import write_atomically
from tapecheck.user.auditing.page import MARK, render
from tapecheck.user.auditing.report import AuditReport
from tapecheck.user.steps.script import FIRST_LINE

FORMAT = 1

_PAGE, _DATA, _SCRIPTS = "audit.html", "audit.json", "audit-[0-9]*.py"
_OPENINGS = {_PAGE: MARK, _DATA: '{"tapecheck":"audit"', _SCRIPTS: FIRST_LINE.partition(",")[0]}


def require_ours(folder: Path) -> list[Path]:
    """The files of an earlier audit, which the next replaces. Others so named are refused."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"cannot write in {folder}: it is not a folder")
    found = []
    for pattern, opening in _OPENINGS.items():
        for path in sorted(folder.glob(pattern)):
            try:
                with path.open("rb") as file:
                    is_ours = file.read(len(opening)) == opening.encode()
            except OSError as error:
                raise UsageError(f"{path}: {error.strerror}") from None
            if not is_ours:
                raise UsageError(
                    f"{path} was not written by tapecheck: move it, or choose another folder"
                )
            found.append(path)
    return found


def save(report: AuditReport, folder: Path) -> Path:
    stale = set(require_ours(folder))
    scripts = {k: f"audit-{k + 1}.py" for k, x in enumerate(report.findings) if x.script}
    data = msgspec.to_builtins(report)
    for k, finding in enumerate(data["findings"]):
        finding["script"] = scripts.get(k)
    head = {"tapecheck": "audit", "format": FORMAT, "ok": report.ok}
    files = {name: report.findings[k].script or "" for k, name in scripts.items()}
    files[_DATA] = msgspec.json.encode(head | data).decode() + "\n"
    files[_PAGE] = render(report, scripts)
    for name, text in files.items():
        write_atomically(folder / name, text)
    for path in stale - {folder / name for name in files}:
        path.unlink()
    return folder / _PAGE
