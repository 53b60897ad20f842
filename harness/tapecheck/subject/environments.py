"""The interpreter that a subject runs in: ours, the user's, or one made and cached with uv."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

from tapecheck.core.errors import UsageError
from tapecheck.subject.naming import NIGHTLY, Subject

# Old releases have no wheels for new Pythons, nor new ones for old. Each has one for one of these.
PYTHONS = ("3.11", "3.13")
_MOST_COMPILED_BYTES = 10**9
_NIGHTLY_SECONDS = 20 * 3600
_STARTED = time.time()
_READY = ".ready"
_PYTHON = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"


def interpreter(subject: Subject) -> str:
    if subject.python:
        path = Path(subject.python).expanduser()
        found = shutil.which(path / _PYTHON if path.is_dir() else path)
        if not found:
            raise UsageError(f"python={subject.python}: there is no such interpreter")
        return str(found)
    return str(environment(subject) / _PYTHON) if subject.release else sys.executable


def cache_folder() -> Path:
    if chosen := os.environ.get("TAPECHECK_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tapecheck"


def compiled_folder() -> Path:
    """Where frameworks keep their machine code between runs. It never holds a verdict."""
    return cache_folder() / "compiled"


def make_ready(subjects: Iterable[Subject]) -> None:
    """Before a run's workers start: install each release once, and bound the machine code."""
    for subject in subjects:
        interpreter(subject)
    files = (path for path in compiled_folder().rglob("*") if path.is_file())
    with suppress(OSError):  # Another run may be doing the same.
        if sum(path.stat().st_size for path in files) > _MOST_COMPILED_BYTES:
            shutil.rmtree(compiled_folder())


def environment(subject: Subject, python: str = "") -> Path:
    """Parallel workers take turns, and an interrupted install is begun again.

    Given the version of a Python, it is made with that one or not at all.
    """
    is_gpu = subject.device_kind == "gpu"
    suffix = "".join(f"-{subject.mode}" for _ in _engine(subject)) + "-gpu" * is_gpu
    suffix += python and f"-python{python}"
    folder = cache_folder() / f"{subject.library}-{subject.release}{suffix}"
    if _is_ready(folder, subject):
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{folder.name}.lock")):
            if not _is_ready(folder, subject):
                requirements = requirements_of(subject)
                print(f"Installing {requirements[0]} in {folder}", file=sys.stderr, flush=True)
                _install(requirements, folder, [python] if python else [sys.executable, *PYTHONS])
                (folder / _READY).touch()
    except OSError as error:
        raise UsageError(f"cannot make {folder}: {error.strerror}; set TAPECHECK_CACHE") from None
    return folder


def requirements_of(subject: Subject) -> list[str]:
    profile = subject.framework.profile
    extra = profile.gpu_extra if subject.device_kind == "gpu" else ""
    others = [*profile.companions, *_engine(subject)]
    if subject.release == NIGHTLY:
        return [f"{profile.nightly}{extra}", *others, "--prerelease=allow"]
    any_patch = ".*" if str(subject.release).count(".") == 1 else ""
    return [f"{profile.package}{extra}=={subject.release}{any_patch}", *others]


def _engine(subject: Subject) -> list[str]:
    """The framework that it runs on, unless that is among its companions as it is needed."""
    profile = subject.framework.profile
    if not (engine := profile.engine):
        return []
    wanted = f"{engine.package}{engine.gpu_extra if subject.device_kind == 'gpu' else ''}"
    return [] if wanted in profile.companions else [wanted]


def _is_ready(folder: Path, subject: Subject) -> bool:
    """The interpreter is a link, to one that may have been removed since."""
    if not (folder / _READY).exists() or not (folder / _PYTHON).exists():
        return False
    # Whoever started before it went stale keeps it: a long run must not change its subject.
    age = _STARTED - (folder / _READY).stat().st_mtime
    return subject.release != NIGHTLY or age < _NIGHTLY_SECONDS


def _install(requirements: list[str], folder: Path, pythons: list[str]) -> None:
    # uv takes settings and pins from the nearest project above it. This file ends its search.
    (cache_folder() / "uv.toml").touch()
    complaints: dict[str, str] = {}
    for python in pythons:
        shutil.rmtree(folder, ignore_errors=True)
        # Without bytecode, every import of TensorFlow takes three times as long.
        install = ("pip", "install", "--python", str(folder), "--compile-bytecode", *requirements)
        complaint = _uv("venv", "--no-project", "--python", python, str(folder)) or _uv(*install)
        if not complaint:
            return
        complaints.setdefault(complaint, f"With Python {python}: " if complaints else "")
    shutil.rmtree(folder, ignore_errors=True)
    why = " ".join(lead + complaint for complaint, lead in complaints.items())
    raise UsageError(f"cannot install {requirements[0]}: {why}")


def _uv(*arguments: str) -> str | None:
    """Run uv, and give its complaint on one line if it fails."""
    done = subprocess.run(
        [find_uv_bin(), "--quiet", "--color", "never", *arguments],
        capture_output=True,
        text=True,
        cwd=cache_folder(),
    )
    return (" ".join(done.stderr.split()) or "uv failed") if done.returncode else None
