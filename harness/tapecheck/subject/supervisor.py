"""A live subject. Whatever it does to its own process comes back as an outcome."""

import math
import platform
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np

from tapecheck.core.errors import UsageError
from tapecheck.core.process_failure import passing_error
from tapecheck.core.verdict import Failure
from tapecheck.script import Crashed, Inputs, Outcome, Raised, Script, TimedOut
from tapecheck.subject.host.wire import Message, pack_array
from tapecheck.subject.naming import Subject
from tapecheck.subject.process import Meter, Process, describe_exit
from tapecheck.subject.replies import outcome_of

_SECONDS_TO_START = 300
_SECONDS_BETWEEN_LOOKS = 0.1

# Frameworks keep all that they compile, so a worker is replaced at this growth or age.
_RECYCLE_MEGABYTES = 900
_RECYCLE_SECONDS = 240
# Loading a device's libraries, on first use, can alone pass that growth.
_ROOM_FOR_CUDA = 3


@dataclass(frozen=True)
class Limits:
    """What one run of a script may take before it counts as a hang or a crash."""

    seconds: float = 20.0
    megabytes: int = 4096


@dataclass(frozen=True)
class About:
    version: str
    hardware: str
    python: str
    numpy: str
    engine: str = ""
    """The framework that the subject wraps, or is, where its host can tell."""
    engine_version: str = ""
    emulated: str = ""
    """The kind of processor that the subject believes it has, if this machine's is another."""


class OutOfTime(BaseException):
    """The host's `deadline` passed. It is no `Exception`, lest Hypothesis take it for a finding."""


class Host(AbstractContextManager["Host"]):
    def __init__(self, subject: Subject, limits: Limits | None = None) -> None:
        self.subject = subject
        self.limits = limits or Limits()
        self.deadline = math.inf
        """The `time.monotonic()` after which waiting for the subject raises `OutOfTime`."""
        self.runs = 0
        """How many times a script has run."""
        self.passing_errors: dict[str, Failure] = {}
        """By cause: internal errors that a fresh process did not repeat. Whoever reports one
        removes it."""
        self._has: dict[str, bool] = {}
        self._peers: dict[Subject, Host | str] = {}
        self._spare: Host | None = None
        self._process = Process(subject)
        self._await_worker()

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._process.kill()
        for other in (*self._peers.values(), self._spare):
            if isinstance(other, Host):
                other.close()

    def _fresh(self) -> "Host":
        """An unused process of the subject's. Restarting this one would lose all that it has
        traced and compiled, and make the next hundred scripts slow."""
        if self._spare is None:
            self._spare = Host(self.subject, self.limits)
            self._spare.passing_errors = self.passing_errors
        self._spare.deadline = self.deadline
        self._spare.restart()
        return self._spare

    def peers(self) -> "Iterator[Host | str]":
        """Each of the subject's peers, live, or why it cannot start."""
        for subject in self.subject.peers:
            if subject not in self._peers:
                try:
                    self._peers[subject] = Host(subject, self.limits)
                except UsageError as error:
                    self._peers[subject] = str(error)
            if isinstance(peer := self._peers[subject], Host):
                peer.deadline = self.deadline
            yield peer

    def lacks(self, needs: Iterable[str]) -> list[str]:
        needs = sorted(needs)
        if unknown := [need for need in needs if need not in self._has]:
            self._send({"needs": unknown})
            reply = self._reply(Limits.seconds)
            if isinstance(reply, dict):
                self._has.update(zip(unknown, map(self._is_there, reply["has"]), strict=True))
            elif len(unknown) == 1:
                self._has[unknown[0]] = True  # It is there, and fatal: let a script show that.
            else:
                for need in unknown:
                    self.lacks([need])
        return [need for need in needs if not self._has[need]]

    def _is_there(self, answer: bool | Message) -> bool:
        """An exception is how a subject says no, unless it is a device's: a script shows that."""
        if isinstance(answer, bool):
            return answer
        outcome = outcome_of(answer, self.subject.framework.errors)
        return isinstance(outcome, Raised) and outcome.kind == "device"

    def run(
        self,
        script: Script,
        inputs: Sequence[Inputs] = ((),),
        timeout: float | None = None,
        *,
        until_hang: bool = False,
    ) -> list[Outcome]:
        """One outcome for each set of inputs, or `until_hang` for those up to the first timeout.

        `timeout` can only shorten the limit.
        """
        if script.alone:
            self.runs += len(inputs)
            return self._fresh().run(
                replace(script, alone=False), inputs, timeout, until_hang=until_hang
            )
        seconds = min(timeout or math.inf, self.limits.seconds)
        packed = list(map(_packed, inputs))
        outcomes: list[Outcome] = []
        while len(outcomes) < len(packed):
            waiting = packed[len(outcomes) :]
            self._send({"source": script.source, "inputs": waiting})
            for _ in waiting:
                outcomes.append(self._outcome(seconds))
                self.runs += 1
                if isinstance(last := outcomes[-1], Raised) and last.kind == "device":
                    outcomes[-1] = self._retry(script, inputs[len(outcomes) - 1], last, seconds)
                elif not isinstance(last, Crashed | TimedOut):
                    continue
                break  # The new worker has not heard of the rest.
            if until_hang and isinstance(outcomes[-1], TimedOut):
                break
        self._mind_open_blocks(script.source, outcomes)
        return outcomes

    def _retry(self, script: Script, inputs: Inputs, error: Raised, seconds: float) -> Outcome:
        """A process whose runtime or device has failed is not trusted with another script."""
        runs_before = self.runs - self._runs_at_birth
        self.restart()
        self._send({"source": script.source, "inputs": [_packed(inputs)]})
        outcome = self._outcome(seconds)
        if isinstance(outcome, Raised) and outcome.kind == "device":
            self.restart()
        else:
            failure = passing_error(error, script, inputs, runs_before)
            self.passing_errors.setdefault(failure.cause, failure)
        return outcome

    def run_main(self, source: str) -> Outcome:
        """Run a standalone script, as `python` would."""
        self._send({"main": source})
        outcome = self._outcome(self.limits.seconds)
        self._mind_open_blocks(source, [outcome])
        return outcome

    def _mind_open_blocks(self, source: str, outcomes: Sequence[Outcome]) -> None:
        """A tape that was entered without `with` stays on after an exception, and would record
        every later script."""
        if ".__enter__()" in source and any(isinstance(one, Raised) for one in outcomes):
            self.restart()

    @property
    def fullness(self) -> float:
        """How much the worker has grown, where 1 is the growth at which it is replaced."""
        most = _RECYCLE_MEGABYTES * (1 if self.subject.device_kind == "cpu" else _ROOM_FOR_CUDA)
        return max(0.0, self._meter.megabytes() - self._megabytes_at_birth) / most

    def restart(self) -> None:
        """Make sure that the next script is the first in its process."""
        if self._is_used:
            self._meter.kill()
            while "ended" not in (self._process.receive(_SECONDS_TO_START) or {"ended": 0}):
                pass  # Its last replies are of no use.
            self._replace_worker()

    def _replace_worker(self) -> None:
        """A host that forks sends a new worker by itself. One that cannot is started again."""
        if self._process.is_gone:
            self._process.kill()
            self._process = Process(self.subject)
        self._await_worker()

    def _await_worker(self) -> None:
        try:
            message = self._process.receive(_SECONDS_TO_START)
            if message is None or "ready" not in message:
                raise UsageError(f"{self.subject.name} did not start: {self._excuse(message)}")
        except BaseException:
            self.close()
            raise
        self._meter = Meter(message.pop("ready"))
        machine = message.pop("machine")
        self.about = About(**message, emulated="" if machine == platform.machine() else machine)
        self._is_used = False
        self._runs_at_birth = self.runs
        self._born = self._last_look = time.monotonic()
        self._megabytes_at_birth = self._meter.megabytes()

    def _excuse(self, message: Message | None) -> str:
        if message is None:
            return f"no answer in {_SECONDS_TO_START} s"
        if "ended" in message:
            return self._obituary(message["ended"])
        package = self.subject.framework.profile.package
        if message["refused"] == f"ModuleNotFoundError: No module named '{package}'":
            return f"{package} is not installed; `pip install {package}` adds it"
        return " ".join(message["refused"].split())

    def _obituary(self, status: int) -> str:
        words = self._process.last_words()
        return f"the process {describe_exit(status)}" + (f": {words}" if words else "")

    def _send(self, request: Message) -> None:
        now = time.monotonic()
        if now > self.deadline:
            raise OutOfTime
        if self._process.receive(0):  # It died while idle, which is no script's doing.
            self._replace_worker()
        if now - self._last_look > _SECONDS_BETWEEN_LOOKS:
            self._last_look = now
            self._process.clear_log()
            if self.fullness > 1 or now - self._born > _RECYCLE_SECONDS:
                self.restart()
        self._is_used = True
        self._process.send(request)

    def _outcome(self, seconds: float) -> Outcome:
        reply = self._reply(seconds)
        errors = self.subject.framework.errors
        return outcome_of(reply, errors) if isinstance(reply, dict) else reply

    def _reply(self, seconds: float) -> Message | Crashed | TimedOut:
        charged = 0.0
        self._meter.start_timing()
        while (reply := self._process.receive(_SECONDS_BETWEEN_LOOKS)) is None:
            charged += self._meter.lap(_SECONDS_BETWEEN_LOOKS)
            if self._meter.megabytes() - self._megabytes_at_birth > self.limits.megabytes:
                self.restart()
                return Crashed(f"the process passed its memory limit of {self.limits.megabytes} MB")
            if charged > seconds:
                self.restart()
                return TimedOut(seconds)
            if time.monotonic() > self.deadline:
                self.restart()
                raise OutOfTime
        if "bug" in reply:
            raise RuntimeError(f"the host of {self.subject.name} failed:\n{reply['bug']}")
        if "ended" in reply:
            crash = Crashed(self._obituary(reply["ended"]))
            self._replace_worker()
            return crash
        return reply


def _packed(inputs: Inputs) -> list[object]:
    return [pack_array(np.asarray(array)) for array in inputs]
