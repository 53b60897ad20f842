"""The process in which `tapecheck audit` runs the user's step, and the watch that is kept on it.

Whatever that code does to its process, only a verdict that was really reached counts as one.
"""

import faulthandler
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from tapecheck.core.errors import UsageError
from tapecheck.live.places import is_installed_file

_SECONDS_BETWEEN_LOOKS = 0.1
# So long before it is ended, a child that hangs writes down where.
_SECONDS_FOR_LAST_WORDS = 0.5


class AuditRequest(msgspec.Struct):
    step: str
    out: str
    data: bool
    seconds: float
    """That the import may take, and then the audit."""
    options: dict[str, Any]
    against: str | None = None
    only_records: bool = False
    """Then it saves only what the step uses."""


def supervise(request: AuditRequest) -> bool:
    """Whether the report is `ok`."""
    from tapecheck.subject.process import describe_exit, kill_family

    with tempfile.TemporaryDirectory(prefix="tapecheck-") as folder:
        news, stack = Path(folder, "news"), Path(folder, "stack")
        news.write_text("starting")
        stack.touch()
        start = f"from {__name__} import main; main()"
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", start, folder, json.dumps(msgspec.structs.asdict(request))]
        )
        status, doing, deadline = None, "", 0.0
        try:
            while status is None and (not doing or time.monotonic() < deadline):
                with suppress(subprocess.TimeoutExpired):
                    status = child.wait(_SECONDS_BETWEEN_LOOKS)
                if (now := news.read_text(encoding="utf-8") or doing) != doing:
                    doing, deadline = now, time.monotonic() + request.seconds
                    deadline += _SECONDS_FOR_LAST_WORDS
        except KeyboardInterrupt:
            raise UsageError("the audit was interrupted") from None
        finally:
            if child.poll() is None:
                kill_family(child.pid)
                child.wait()
        if doing in ("ok", "not ok"):
            return doing == "ok"
        if doing.startswith("refused: "):
            raise UsageError(doing.removeprefix("refused: "))
        frames = re.findall(r'File "(.*)", line (\d+)', stack.read_text(errors="replace"))
        ending = f"hung for {request.seconds:g} s" if status is None else describe_exit(status)
        raise UsageError(f"the process {ending} while {doing}{_users_line(frames)}")


def main() -> NoReturn:
    """The user's module meets what `python -c "import it"` would give it."""
    folder, home = Path(sys.argv[1]), Path.cwd()
    request = AuditRequest(**json.loads(sys.argv[2]))  # A path need not be UTF-8.
    del sys.argv[1:]
    sys.path.insert(0, str(home))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    stack = (folder / "stack").open("w")
    faulthandler.enable(stack)
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()

    def tell(doing: str) -> str:
        faulthandler.dump_traceback_later(request.seconds, file=stack)
        (folder / "news").write_text(doing, encoding="utf-8", errors="backslashreplace")
        return doing

    functions = {"fn": request.step} | ({"against": request.against} if request.against else {})
    try:
        for role, name in functions.items():
            module, _, attribute = name.partition(":")
            doing = tell(f"importing {module}")
            found = import_module(module)
            try:
                request.options[role] = attrgetter(attribute)(found)
            except AttributeError:
                raise UsageError(f"{module} has no `{attribute}`") from None
        doing = tell(f"running {request.step}")
        tell(_record(request) if request.only_records else _audit(request, home, tell))
    except BaseException as error:
        if isinstance(error, Exception) and not (isinstance(error, UsageError) or _place_of(error)):
            traceback.print_exc()  # A fault of ours.
        how = f"{type(error).__name__}: {error}"
        if isinstance(error, SystemExit):
            how = f"sys.exit({error.code!r}) was called"
        words = str(error) if isinstance(error, UsageError) else f"{how}, while {doing}"
        tell(f"refused: {words}{_place_of(error.__cause__ or error)}")
    _flush()
    os._exit(0)  # The user's threads and exit handlers may never end.


def _audit(request: AuditRequest, home: Path, tell: Callable[[str], str]) -> str:
    report = import_module("tapecheck").audit(**request.options)
    tell("saving the report")
    os.chdir(home)
    page = report.save(request.out, data=request.data)
    _flush()
    os.write(1, f"{report}\nReport: {page}\n".encode(errors="backslashreplace"))
    return "ok" if report.ok else "not ok"


def _record(request: AuditRequest) -> str:
    from tapecheck.user.auditing.entry import usage_of_step
    from tapecheck.user.auditing.files import as_json

    usage = usage_of_step(request.options["fn"])
    Path(request.out, "audit.json").write_text(as_json(usage=usage), encoding="utf-8")
    return "ok"


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()


def _place_of(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    return _users_line([(frame.filename, str(frame.lineno)) for frame in reversed(frames)])


def _users_line(frames: list[tuple[str, str]]) -> str:
    """They come innermost first."""
    own = (f", at {file}:{line}" for file, line in frames if not is_installed_file(file))
    return next(own, "")
