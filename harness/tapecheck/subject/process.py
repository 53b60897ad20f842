"""A host's process, seen from outside: its pipes, its log, its time and its memory."""

import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from collections import deque
from contextlib import suppress
from pathlib import Path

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
        self._log = tempfile.TemporaryFile("w+b")  # noqa: SIM115 (closed by `kill`)
        # The host makes this folder once it can be sure to remove it, should we be killed.
        self._scratch = Path(tempfile.gettempdir(), f"tapecheck-host-{uuid.uuid4().hex}")
        # OpenBLAS starts threads on import, which would keep the host from forking.
        environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONHASHSEED": "0"}
        environment |= {**subject.framework.environment, COMPILED: str(compiled_folder())}
        try:
            self._child = subprocess.Popen(
                [python, _START, loader, subject.library, subject.device, self._scratch],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=environment,
                start_new_session=True,  # Ctrl-C is for us to handle, and must not look a crash.
            )
        except OSError as error:
            self._log.close()
            raise UsageError(f"{subject.name} did not start: {error.strerror}") from None
        assert self._child.stdin
        assert self._child.stdout
        self._requests, self._replies = self._child.stdin, self._child.stdout
        self._poll = select.poll()
        self._poll.register(self._replies, select.POLLIN)
        self._unfinished = b""
        self._messages: deque[Message] = deque()
        self.is_gone = False

    def send(self, request: Message) -> None:
        with suppress(BrokenPipeError):  # `receive` will say how it ended.
            self._requests.write(msgspec.json.encode(request) + b"\n")
            self._requests.flush()

    def receive(self, seconds: float) -> Message | None:
        """The next message, if one comes in time. The end of the process reads as `ended`."""
        deadline = time.monotonic() + seconds
        while not self._messages:
            if not self._poll.poll(1000 * max(0.0, deadline - time.monotonic())):
                return None
            chunk = os.read(self._replies.fileno(), 1 << 16)
            if not chunk:
                self.is_gone = True
                return {"ended": self._child.wait()}
            *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
            for line in filter(None, lines):
                # What is no message was cut short by a crash, or printed before the host began.
                with suppress(msgspec.DecodeError):
                    self._messages.append(msgspec.json.decode(line, type=Message))
        return self._messages.popleft()

    def last_words(self) -> str:
        """The last line that the subject printed since `clear_log`."""
        size = os.fstat(self._log.fileno()).st_size
        tail = os.pread(self._log.fileno(), _LOG_TAIL, max(0, size - _LOG_TAIL))
        return tail.decode(errors="replace").strip().rpartition("\n")[2]

    def clear_log(self) -> None:
        os.ftruncate(self._log.fileno(), 0)
        os.lseek(self._log.fileno(), 0, os.SEEK_SET)  # The subject shares this position.

    def kill(self) -> None:
        if not self.is_gone:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        self.is_gone = True
        shutil.rmtree(self._scratch, ignore_errors=True)
        for file in (self._requests, self._replies, self._log):
            with suppress(OSError):
                file.close()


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
            wants_cpu = self._worker.status() == psutil.STATUS_RUNNING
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
