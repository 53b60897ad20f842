"""Make `reports/` again: `tox -e reports`, or `python maintenance/publish.py [NAME...]`.

With names, only those runs are made again. Any other results in `reports/results/`, such as a
GPU's, are kept and shown.
"""

import gzip
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPORTS = Path(__file__).resolve().parent.parent / "reports"
RUNS = {
    "tensorflow": ["tf==2.22.0", "tf==2.22.0,mode=function", "tf==2.22.0,mode=xla"],
    "tensorflow-earlier": ["tf==2.12.1", "tf==2.15.1", "tf==2.18.1", "tf==2.20.0"],
    "jax": ["jax==0.10.2", "jax==0.10.2,mode=jit"],
}


def tapecheck(*arguments: object, cwd: Path) -> None:
    """An unexpected result is published like any other. A run that could not be made is not."""
    command = [sys.executable, "-m", "tapecheck", *map(str, arguments)]
    if subprocess.run(command, cwd=cwd).returncode not in (0, 1):
        sys.exit(2)


def main(names: list[str]) -> None:
    results = REPORTS / "results"
    results.mkdir(parents=True, exist_ok=True)
    for name in names or RUNS:
        subjects = [word for subject in RUNS[name] for word in ("-s", subject)]
        with tempfile.TemporaryDirectory() as folder:
            tapecheck("check", *subjects, cwd=Path(folder))
            data = Path(folder, "tapecheck-out", "results.json").read_bytes()
        # With no time in its header, equal results make equal files.
        (results / f"{name}.json.gz").write_bytes(gzip.compress(data, mtime=0))
    for generated in ("scripts", "badges"):
        shutil.rmtree(REPORTS / generated, ignore_errors=True)
    tapecheck("report", *sorted(results.glob("*.json*")), "--out", ".", cwd=REPORTS)


if __name__ == "__main__":
    main(sys.argv[1:])
