"""Make `reports/` again: `tox -e reports`, or `python maintenance/publish.py [NAME...]`.

With the names of frameworks, only their runs are made again. Any other results in
`reports/results/`, such as a GPU's, are kept and shown.
"""

import gzip
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tapecheck.core.defects import checked_releases
from tapecheck.frameworks.registry import frameworks, modes_of

REPORTS = Path(__file__).resolve().parent.parent / "reports"


def shipped_subjects(library: str) -> list[str]:
    releases = {mode: checked_releases(library, mode) for mode in modes_of(library)}
    return [f"{library}=={number},mode={mode}" for mode in releases for number in releases[mode]]


def tapecheck(*arguments: object, cwd: Path) -> None:
    """An unexpected result is published like any other. A run that could not be made is not."""
    command = [sys.executable, "-m", "tapecheck", *map(str, arguments)]
    if subprocess.run(command, cwd=cwd).returncode not in (0, 1):
        sys.exit(2)


def main(names: list[str]) -> None:
    results = REPORTS / "results"
    results.mkdir(parents=True, exist_ok=True)
    for name in names or filter(shipped_subjects, frameworks()):
        subjects = [word for subject in shipped_subjects(name) for word in ("-s", subject)]
        with tempfile.TemporaryDirectory() as folder:
            tapecheck("check", *subjects, cwd=Path(folder))
            data = Path(folder, "tapecheck-out", "results.json").read_bytes()
        # With no time in its header, equal results make equal files.
        (results / f"{name}.json.gz").write_bytes(gzip.compress(data, mtime=0))
    shutil.rmtree(REPORTS / "badges", ignore_errors=True)
    tapecheck("report", *sorted(results.glob("*.json*")), "--no-scripts", "--out", ".", cwd=REPORTS)


if __name__ == "__main__":
    main(sys.argv[1:])
