"""What the commands show on a real pseudo-terminal, as an emulator draws it."""

import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

import pyte
import pytest

COLUMNS = 80
DOUBLES = "tapecheck.tests.unruly:doubles"


class Terminal:
    def __init__(self, stack, folder, arguments, kind):
        self._screen = pyte.Screen(COLUMNS, 200)
        self._stream = pyte.ByteStream(self._screen)
        self.received = b""
        self._ours, theirs = pty.openpty()
        stack.callback(os.close, self._ours)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "tapecheck", *arguments],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            cwd=folder,
            env=os.environ | {"TERM": kind, "COLUMNS": str(COLUMNS)},
        )
        os.close(theirs)
        stack.enter_context(self.process)
        stack.callback(self.process.kill)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def _read(self):
        with suppress(OSError):  # That is how Linux says that the other side has closed.
            chunk = os.read(self._ours, 1 << 16)
            self.received += chunk
            self._stream.feed(chunk)
            return bool(chunk)
        return False

    def wait_for(self, pattern):
        while not re.search(pattern, self.text, re.MULTILINE):
            assert self._read(), self.text

    def finish(self):
        while self._read():
            pass
        assert not self._screen.cursor.hidden
        return self.process.wait()


@pytest.fixture
def terminal(tmp_path):
    with ExitStack() as stack:
        yield lambda *arguments, kind="xterm": Terminal(stack, tmp_path, arguments, kind)


def test_fuzz_keeps_its_figures_below_its_findings_and_clears_them_at_the_end(terminal):
    run = terminal("fuzz", "-s", DOUBLES, "--ops", "cos", "--seed", "1", "-n", "1")
    run.wait_for(r"^NEW on (.|\n)*programs +programs/s +checks +ops +features +new +known +noted$")
    assert run.text.count("programs/s") == 1
    run.process.send_signal(signal.SIGINT)
    assert run.finish() == 1
    assert "programs/s" not in run.text
    assert re.search(
        r"^NEW on (.|\n)*^Failed: .*\n(.*\n){0,2}Report: \S+\Z", run.text, re.MULTILINE
    )


def test_check_shows_a_bar_and_leaves_only_its_summary(terminal):
    run = terminal("check", "-s", "reference", "--rule", "WATCH-01", "-n", "1")
    assert run.finish() == 0
    assert b"Checking" in run.received
    heading, counts, verdict, _ = run.text.splitlines()
    assert heading.split() == ["pass", "fail", "known", "noted", "inconclusive", "unsupported"]
    assert counts.startswith("reference")
    assert verdict.startswith("As expected")


@pytest.mark.slow
def test_a_terminal_that_cannot_be_redrawn_gets_plain_lines(terminal):
    run = terminal("fuzz", "-s", "reference", "--ops", "cos", "-n", "1", kind="dumb")
    run.wait_for(r"^\d+ s, reference: [\d,]+ programs")
    assert b"\x1b" not in run.received
