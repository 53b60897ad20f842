"""Ship one more release: `python maintenance/release.py jax==0.12.2`.

It checks the release in each mode, and adds it to the expectations, the catalogue's measurements
and so to `bisect` and the published report. If it fails in a way that the catalogue lacks, that is
named: catalogue it, and run this again.

Use a processor with AVX-512. It can stand in for one without, and no result may be pinned closer
than the two agree.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tapecheck.frameworks import parse_subject
from tapecheck.frameworks.registry import modes_of

HERE = Path(__file__).parent
# Libraries choose their kernels by the processor, and can be made to choose an older one's.
AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
SETTINGS = {
    "own": {"TF_ENABLE_ONEDNN_OPTS": "1"},
    "avx2": {"TF_ENABLE_ONEDNN_OPTS": "1", **AVX2},
    "no-onednn": {"TF_ENABLE_ONEDNN_OPTS": "0"},
}


def main(name: str) -> None:
    library = parse_subject(name).library
    subjects = [word for mode in modes_of(library) for word in ("-s", f"{name},mode={mode}")]
    with tempfile.TemporaryDirectory() as folder:
        runs = [f"{folder}/{setting}" for setting in SETTINGS]
        for setting, out in zip(SETTINGS.values(), runs, strict=True):
            command = [sys.executable, "-m", "tapecheck", "check", "--no-known", "--out", out]
            environment = os.environ | setting
            if subprocess.run([*command, *subjects], env=environment).returncode not in (0, 1):
                sys.exit(2)
        for script in ("known.py", "reach.py"):
            subprocess.run([sys.executable, HERE / script, *runs], check=True)
    print(f"{name} is shipped. `tox -e reports` publishes it.")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
