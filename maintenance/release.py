"""Ship one more release: `python maintenance/release.py jax==0.12.2`.

It checks the release in each mode, and adds it to the expectations, the catalogue's measurements
and so to `bisect` and the published report. If it fails in a way that the catalogue lacks, that is
named: catalogue it, and run this again.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tapecheck.frameworks import parse_subject
from tapecheck.frameworks.registry import modes_of

HERE = Path(__file__).parent


def main(name: str) -> None:
    library = parse_subject(name).library
    subjects = [word for mode in modes_of(library) for word in ("-s", f"{name},mode={mode}")]
    with tempfile.TemporaryDirectory() as folder:
        runs = [f"{folder}/{setting}" for setting in "01"]
        # Two runs show what is noise, and TensorFlow has other kernels with oneDNN.
        for setting, out in zip("01", runs, strict=True):
            command = [sys.executable, "-m", "tapecheck", "check", "--no-known", "--out", out]
            environment = os.environ | {"TF_ENABLE_ONEDNN_OPTS": setting}
            if subprocess.run([*command, *subjects], env=environment).returncode not in (0, 1):
                sys.exit(2)
        for script in ("known.py", "reach.py"):
            subprocess.run([sys.executable, HERE / script, *runs], check=True)
    print(f"{name} is shipped. `tox -e reports` publishes it.")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
