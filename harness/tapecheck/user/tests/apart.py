"""For tests that need a process of their own: another back end, or several logical devices."""

import os
import subprocess
import sys


def run_apart(module, **environment):
    """Runs the tests of a module here whose name pytest does not collect by itself."""
    command = [sys.executable, "-m", "pytest", "-q", "--pyargs", f"{__package__}.{module}"]
    variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST")} | environment
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
