"""Keeping a worker alive: import the subject once, then fork a fresh worker whenever one ends.

Forking only saves time. Where it is not safe, this process is the worker, and is started again.
"""

from __future__ import annotations

import ctypes
import gc
import os
import runpy
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from typing import NoReturn

from .library import CannotStart, Library
from .wire import Channel
from .worker import ScriptRunner

_PR_SET_PDEATHSIG = 1
_SECONDS_BETWEEN_LOOKS = 0.25


class ForkServer:
    def __init__(self, scratch: Path) -> None:
        """`scratch` holds a worker's temporary files, which it never lives to remove itself."""
        self._scratch = scratch
        self._channel = Channel()

    def serve(self, loader: str, name: str, device: str) -> NoReturn:
        """`loader` is the path of the framework's `host.py`."""
        if device.partition(":")[0] == "cpu":
            os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
        _die_with_parent(True)  # An import may hang, and we cannot watch until it ends.
        gc.disable()  # Collections would take a quarter of the import's time, and free little.
        try:
            library = runpy.run_path(loader)["load"](name, device)
        except Exception as error:
            self._refuse(error)
        _die_with_parent(False)  # The kernel takes the thread that started us for our parent.
        gc.freeze()  # Spares every later collection the framework's million objects.
        gc.enable()
        if _can_fork():
            self._keep_forking(library)
        self._channel.watch(on_end=self._end_all)
        self._work(library)

    def _keep_forking(self, library: Library) -> NoReturn:
        parent = os.getppid()
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD})
        while True:
            worker = os.fork()
            if worker == 0:
                signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGCHLD})
                _die_with_parent(True)
                self._work(library)
            status = self._wait(worker, parent)
            shutil.rmtree(self._scratch / str(worker), ignore_errors=True)
            self._channel.send(ended=status)

    def _wait(self, worker: int, parent: int) -> int:
        """The worker's exit status. If our parent dies first, however it does, we die too."""
        while True:
            if os.getppid() != parent:
                self._end_all()
            signal.sigtimedwait({signal.SIGCHLD}, _SECONDS_BETWEEN_LOOKS)
            ended, status = os.waitpid(worker, os.WNOHANG)
            if ended:
                return os.waitstatus_to_exitcode(status)

    def _work(self, library: Library) -> NoReturn:
        try:
            own = self._scratch / str(os.getpid())
            own.mkdir(0o700, parents=True)
            tempfile.tempdir = os.environ["TMPDIR"] = str(own)
            hardware = library.start()
        except Exception as error:
            self._refuse(error)
        try:
            ScriptRunner(library, self._channel).serve(hardware)
        except SystemExit as leaving:
            os._exit(leaving.code if isinstance(leaving.code, int) else 1)
        except Exception:
            self._channel.send(bug=traceback.format_exc())
        except BaseException:
            os._exit(1)
        self._end_all()

    def _refuse(self, error: Exception) -> NoReturn:
        is_plain = isinstance(error, CannotStart)
        self._channel.send(refused=str(error) if is_plain else f"{type(error).__name__}: {error}")
        self._end_all()

    def _end_all(self) -> NoReturn:
        """Where there are process groups we have our own, and this ends it, strays included."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        if hasattr(os, "killpg"):
            os.killpg(0, signal.SIGKILL)
        os._exit(1)


def _die_with_parent(wanted: bool) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL if wanted else 0)


def _can_fork() -> bool:
    """Only a process with one thread forks safely, and only Linux tells us so."""
    return hasattr(os, "fork") and len(list(Path("/proc/self/task").glob("*"))) == 1
