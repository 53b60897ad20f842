"""The files that an audit leaves in a folder: a page, its scripts, and the report as JSON."""

import re
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from tapecheck.core.errors import UsageError
from tapecheck.core.files import write_atomically
from tapecheck.core.privacy import scrub
from tapecheck.core.usage import FORMAT
from tapecheck.core.wording import counted, printable
from tapecheck.steps.made_up import made_up
from tapecheck.steps.script import FIRST_LINE, OpScript
from tapecheck.user.auditing.page import MARK, render

_PAGE, _DATA, _SCRIPTS = "audit.html", "audit.json", "audit-[0-9]*.py"
_OPENINGS = {_PAGE: MARK, _DATA: '{"tapecheck":"audit"', _SCRIPTS: FIRST_LINE.partition(",")[0]}
_WITHHELD = (
    "Left out, since made-up values do not show the fault: {}. `--data` writes the step's own."
)

# An exception keeps its name. See `tapecheck.live.seam.quoted`.
_QUOTED = re.compile(r"“(\w+(?=: ))?.*?”")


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


def save(report: Any, folder: Path, *, data: bool) -> Path:
    stale = set(require_ours(folder))
    scripts, files = {}, {}
    for k, finding in enumerate(report.findings):
        if script := finding.op_script and (
            finding.op_script if data else made_up(finding.op_script)
        ):
            scripts[k] = f"audit-{k + 1}.py"
            files[scripts[k]] = script.text()
    if withheld := sum(bool(x.op_script) for x in report.findings) - len(scripts):
        report = replace(
            report, notes=[*report.notes, _WITHHELD.format(counted(withheld, "script"))]
        )
    report = _shareable(report, data=data)
    fields = msgspec.to_builtins(report)
    for k, finding in enumerate(fields["findings"]):
        finding["script"] = scripts.get(k)
        del finding["op_script"]
    files[_DATA] = as_json(ok=report.ok, **fields)
    files[_PAGE] = render(report, scripts)
    for name, text in files.items():
        write_atomically(folder / name, text)
    for path in stale - {folder / name for name in files}:
        path.unlink()
    return folder / _PAGE


def as_json(**fields: Any) -> str:
    return msgspec.json.encode({"tapecheck": "audit", "format": FORMAT, **fields}).decode() + "\n"


def _shareable(value: Any, *, data: bool) -> Any:
    """With each path cut, or made relative if it is in the working folder."""
    if isinstance(value, str):
        text = value if data else _QUOTED.sub(lambda match: match[1] or "a certain value", value)
        return printable(scrub(text))
    if isinstance(value, list | tuple):
        return [_shareable(item, data=data) for item in value]
    if not is_dataclass(value) or isinstance(value, type | OpScript):
        return None if isinstance(value, OpScript) else value
    changes = {name: _shareable(item, data=data) for name, item in vars(value).items()}
    if (path := Path(getattr(value, "file", ""))).is_absolute():
        is_near = path.is_relative_to(Path.cwd()) and Path.cwd() != Path.cwd().parent
        changes["file"] = printable(
            str(path.relative_to(Path.cwd())) if is_near else f".../{path.name}"
        )
    return replace(value, **changes)
