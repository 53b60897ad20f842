"""Run by path: load this folder as a package, and start the host."""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    # A user's own tape is imported from the current directory. Our module names must not hide it.
    sys.path[:] = [str(Path.cwd()), *(path for path in sys.path if Path(path).resolve() != folder)]
    spec = importlib.util.spec_from_file_location("tapecheck_host", folder / "__init__.py")
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module("tapecheck_host.fork_server").main(*sys.argv[1:])
