"""Keeping a worker alive: import the subject once, then fork a fresh worker whenever one ends."""

from __future__ import annotations

import ctypes
import gc
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import NoReturn

from .libraries import Library, NoSuchDevice, load
from .wire import Channel
from .worker import Worker

_PR_SET_PDEATHSIG = 1
_SECONDS_BETWEEN_LOOKS = 0.25


def main(name: str, device: str) -> NoReturn:
    channel = Channel()
    parent = os.getppid()
    _die_with_parent(signal.SIGKILL)  # An import may hang, and we cannot watch until it is done.
    try:
        library = load(name, device)
    except Exception as error:
        _refuse(channel, error)
    _die_with_parent(0)  # The kernel takes the thread that started us for our parent.
    gc.freeze()  # Spares every later collection the framework's million objects.
    if not _can_fork():
        threading.Thread(target=_wait, args=(parent, None), daemon=True).start()
        _work(library, channel)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD})
    while True:
        worker = os.fork()
        if worker == 0:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGCHLD})
            _die_with_parent(signal.SIGKILL)
            _work(library, channel)
        channel.send(ended=_wait(parent, worker))


def _die_with_parent(by_signal: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, by_signal)


def _can_fork() -> bool:
    """Only a process with one thread forks safely, and only Linux tells us so."""
    return sys.platform == "linux" and len(list(Path("/proc/self/task").iterdir())) == 1


def _wait(parent: int, worker: int | None) -> int:  # noqa: RET503 (`_end_all` never returns)
    """The worker's exit status. If our parent dies first, however it does, we die too."""
    while os.getppid() == parent:
        if worker is None:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            continue
        signal.sigtimedwait({signal.SIGCHLD}, _SECONDS_BETWEEN_LOOKS)
        ended, status = os.waitpid(worker, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
    _end_all()


def _end_all() -> NoReturn:
    """The supervisor gave us a process group of our own: this ends it, strays included."""
    os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _work(library: Library, channel: Channel) -> NoReturn:
    try:
        hardware = library.start()
    except Exception as error:
        _refuse(channel, error)
    try:
        Worker(library, channel).serve(hardware)
    except SystemExit as leaving:
        os._exit(leaving.code if isinstance(leaving.code, int) else 1)
    except Exception:
        channel.send(bug=traceback.format_exc())
    except BaseException:
        os._exit(1)
    _end_all()


def _refuse(channel: Channel, error: Exception) -> NoReturn:
    plain = isinstance(error, NoSuchDevice)
    channel.send(refused=str(error) if plain else f"{type(error).__name__}: {error}")
    _end_all()
