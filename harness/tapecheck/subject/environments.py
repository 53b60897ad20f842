"""The interpreter that a subject runs in: ours, the user's, or one made and cached with uv."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from tapecheck.core.errors import UsageError
from tapecheck.subject.naming import Subject

# Old releases have no wheels for new Pythons. Every release that we support has one for this.
_FALLBACK_PYTHON = "3.11"
_READY = ".ready"


def interpreter(subject: Subject) -> str:
    if subject.python:
        path = Path(subject.python).expanduser()
        found = shutil.which(path / "bin" / "python" if path.is_dir() else path)
        if not found:
            raise UsageError(f"python={subject.python}: there is no such interpreter")
        return str(found)
    return str(_environment(subject) / "bin" / "python") if subject.release else sys.executable


def cache_folder() -> Path:
    if chosen := os.environ.get("TAPECHECK_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tapecheck"


def _environment(subject: Subject) -> Path:
    """Parallel workers take turns, and an interrupted install is begun again."""
    profile = subject.framework.profile
    extra = profile.gpu_extra if subject.device_kind == "gpu" else ""
    folder = cache_folder() / f"{subject.library}-{subject.release}{'-gpu' if extra else ''}"
    if _is_ready(folder):
        return folder
    any_patch = ".*" if str(subject.release).count(".") == 1 else ""
    requirement = f"{profile.package}{extra}=={subject.release}{any_patch}"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f"{folder.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_ready(folder):
                print(f"Installing {requirement} in {folder}", file=sys.stderr, flush=True)
                _install(requirement, folder)
                (folder / _READY).touch()
    except OSError as error:
        raise UsageError(f"cannot make {folder}: {error.strerror}; set TAPECHECK_CACHE") from None
    return folder


def _is_ready(folder: Path) -> bool:
    """The interpreter is a link, to one that may have been removed since."""
    return (folder / _READY).exists() and (folder / "bin" / "python").exists()


def _install(requirement: str, folder: Path) -> None:
    # uv takes settings and pins from the nearest project above it. This file ends its search.
    (cache_folder() / "uv.toml").touch()
    complaints = []
    for python in (sys.executable, _FALLBACK_PYTHON):
        shutil.rmtree(folder, ignore_errors=True)
        # Without bytecode, every import of TensorFlow takes three times as long.
        install = ("pip", "install", "--python", str(folder), "--compile-bytecode", requirement)
        complaint = _uv("venv", "--no-project", "--python", python, str(folder)) or _uv(*install)
        if not complaint:
            return
        complaints.append(complaint)
    shutil.rmtree(folder, ignore_errors=True)
    why = f" With Python {_FALLBACK_PYTHON}: ".join(dict.fromkeys(complaints))
    raise UsageError(f"cannot install {requirement}: {why}")


def _uv(*arguments: str) -> str | None:
    """Run uv, and give its complaint on one line if it fails."""
    done = subprocess.run(
        [find_uv_bin(), "--quiet", "--color", "never", *arguments],
        capture_output=True,
        text=True,
        cwd=cache_folder(),
    )
    return (" ".join(done.stderr.split()) or "uv failed") if done.returncode else None
