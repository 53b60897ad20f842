"""A host's process, seen from outside: its pipes, its log, its time and its memory."""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO

import msgspec
import psutil

from tapecheck.core.errors import UsageError
from tapecheck.subject.environments import compiled_folder, interpreter
from tapecheck.subject.host.library import COMPILED
from tapecheck.subject.host.wire import Message
from tapecheck.subject.naming import Subject

_START = Path(__file__).parent / "host" / "start.py"
_LOG_TAIL = 2000


class Process:
    def __init__(self, subject: Subject) -> None:
        python, loader = interpreter(subject), subject.framework.host
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (closed by `kill`)
        # The host makes this folder once it can be sure to remove it, should we be killed.
        self._scratch = Path(tempfile.gettempdir(), f"tapecheck-host-{uuid.uuid4().hex}")
        # OpenBLAS starts threads on import, which would keep the host from forking.
        environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONHASHSEED": "0"}
        environment |= {**subject.framework.environment, COMPILED: str(compiled_folder())}
        environment["TAPECHECK_MODE"] = subject.mode
        try:
            self._child = subprocess.Popen(
                [python, _START, loader, subject.library, subject.device, self._scratch],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=environment,
                # Ctrl-C is for us to handle, and must not look a crash.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            self._log.close()
            raise UsageError(f"{subject.name} did not start: {error.strerror}") from None
        assert self._child.stdin
        self._requests = self._child.stdin
        self._messages: SimpleQueue[Message | None] = SimpleQueue()
        threading.Thread(target=self._listen, args=[self._child.stdout], daemon=True).start()
        self.is_gone = False

    def _listen(self, replies: IO[bytes]) -> None:
        """In a thread, since not every system can wait for a pipe with a time limit."""
        with replies:
            for line in filter(bytes.strip, replies):
                # What is no message was cut short by a crash, or printed before the host began.
                with suppress(msgspec.DecodeError):
                    self._messages.put(msgspec.json.decode(line, type=Message))
        self._messages.put(None)

    def send(self, request: Message) -> None:
        with suppress(OSError):  # `receive` will say how it ended.
            self._requests.write(msgspec.json.encode(request) + b"\n")
            self._requests.flush()

    def receive(self, seconds: float) -> Message | None:
        """The next message, if one comes in time. The end of the process reads as `ended`."""
        try:
            if not self.is_gone and (message := self._messages.get(timeout=seconds)):
                return message
        except Empty:
            return None
        self.is_gone = True
        return {"ended": self._child.wait()}

    def last_words(self) -> str:
        """The last line that the subject printed since `clear_log`."""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL))
        return self._log.readall().decode(errors="replace").strip().rpartition("\n")[2]

    def clear_log(self) -> None:
        self._log.truncate(self._log.seek(0))  # The subject shares this position.

    def kill(self) -> None:
        if self._child.poll() is None:
            kill_family(self._child.pid)
        self._child.wait()
        self.is_gone = True
        shutil.rmtree(self._scratch, ignore_errors=True)
        for file in (self._requests, self._log):
            with suppress(OSError):
                file.close()


def kill_family(pid: int) -> None:
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.Error):
                process.kill()


class Meter:
    """The time and memory of the process that runs the scripts."""

    def __init__(self, pid: int) -> None:
        self._worker = psutil.Process(pid)
        self._cpu: float | None = None

    def megabytes(self) -> float:
        try:
            return float(self._worker.memory_info().rss) / 2**20
        except psutil.Error:
            return 0.0

    def start_timing(self) -> None:
        self._cpu = None

    def lap(self, wall: float) -> float:
        """How much of `wall` seconds to charge it: waiting for a busy machine is not hanging."""
        try:
            cpu = float(sum(self._worker.cpu_times()[:2]))
            # Other systems call a process running even while it is blocked.
            wants_cpu = psutil.LINUX and self._worker.status() == psutil.STATUS_RUNNING
        except psutil.Error:
            return wall
        used, self._cpu = (wall if self._cpu is None else cpu - self._cpu), cpu
        return min(used, wall) if used or wants_cpu else wall

    def kill(self) -> None:
        with suppress(psutil.Error):
            self._worker.kill()


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"
