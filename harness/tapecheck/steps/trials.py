"""Trying an op on another release, at the values that it had in the step."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tapecheck.core.errors import UsageError
from tapecheck.live.clock import TimeBudget
from tapecheck.live.seam import Live
from tapecheck.numeric.directions import Directions
from tapecheck.numeric.fit import Slope
from tapecheck.numeric.floats import length
from tapecheck.numeric.outcomes import Gap, Pass, Ruling
from tapecheck.numeric.site import Along
from tapecheck.numeric.tolerances import SCATTER, coarsest
from tapecheck.steps.op_site import OpSite
from tapecheck.steps.script import script_of

# One process runs every script, since importing the framework costs more than they do.
_DRIVER = """
import runpy, sys
for path in sys.argv[1:]:
    print("tapecheck", path, "crash", flush=True)
    try:
        runpy.run_path(path)
    except SystemExit as end:
        print("tapecheck", path, "wrong" if end.code else "right", flush=True)
    except Exception:
        print("tapecheck", path, "raises", flush=True)
"""


def trial_of(live: Live, site: OpSite, along: Along, ruling: Ruling) -> list[str]:
    """A script that knows the true slope along one direction, if that was found here."""
    if isinstance(ruling, Gap):
        gap, tolerance = ruling, ruling.miss / 2
    elif isinstance(ruling, Pass) and 0 < length(along.claim) < np.inf:
        direction = Directions(0).leaning(along)
        true = along.slope(direction)
        gap = Gap("rule", true, Slope(0.0, np.array([true]), 0.0), direction, site.cotangents)
        tolerance = max(coarsest(site.eps), SCATTER * ruling.error) * max(abs(true), ruling.terms)
    else:
        return []
    script = script_of(live, site.op, along.key, gap)
    return [script.text(tolerance)] if script else []


def outcomes_of(scripts: Sequence[str], python: str, budget: TimeBudget) -> dict[str, str]:
    """For each script that there was time for: right, wrong, raises or crash."""
    with tempfile.TemporaryDirectory(prefix="tapecheck-") as folder:
        by_file = {f"op{k}.py": script for k, script in enumerate(scripts)}
        for name, script in by_file.items():
            Path(folder, name).write_text(script, encoding="utf-8")
        outcomes: dict[str, str] = {}
        while (left := [x for x in by_file if by_file[x] not in outcomes]) and not budget.is_over:
            command = [python, "-I", "-c", _DRIVER, *left]
            timeout = min(budget.seconds - budget.spent, 86400)
            try:
                done = subprocess.run(
                    command, cwd=folder, capture_output=True, text=True, timeout=timeout
                )
            except subprocess.TimeoutExpired:
                break
            said = [
                line.split() for line in done.stdout.splitlines() if line.startswith("tapecheck ")
            ]
            if not said:
                raise UsageError(f"{python} does not start: {done.stderr.strip()[-300:]}")
            outcomes.update((by_file[name], outcome) for _, name, outcome in said)
    return outcomes
