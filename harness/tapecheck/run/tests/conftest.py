import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Done:
    status: int
    text: str
    folder: Path

    @property
    def results(self):
        return json.loads((self.folder / "tapecheck-out" / "results.json").read_text())


@pytest.fixture
def tapecheck(tmp_path):
    """Run the real command in an empty folder."""

    def run(*arguments):
        command = [sys.executable, "-m", "tapecheck", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        return Done(done.returncode, done.stdout, tmp_path)

    return run
