import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Done:
    status: int
    printed: str
    complaints: str
    folder: Path

    @property
    def text(self):
        return self.printed + self.complaints

    @property
    def results(self):
        return self.results_in("tapecheck-out")

    def results_in(self, out):
        return json.loads((self.folder / out / "results.json").read_text())

    def run_script(self, finding):
        command = [sys.executable, Path("tapecheck-out", finding["script"])]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)


@pytest.fixture
def tapecheck(tmp_path):
    """Run the real command in an empty folder."""

    def run(*arguments):
        command = [sys.executable, "-m", "tapecheck", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return Done(done.returncode, done.stdout, done.stderr, tmp_path)

    return run
