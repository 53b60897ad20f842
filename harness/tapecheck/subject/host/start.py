"""Run by path: make tapecheck importable from where this file lies, and start the host."""

import importlib
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    # Our module names must not hide the subject's, nor may our own site-packages reach it.
    sys.path[:] = [path for path in sys.path if Path(path).resolve() != folder]
    spec = importlib.util.spec_from_file_location("tapecheck", folder.parents[1] / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    loader, name, device, scratch = sys.argv[1:]
    host = importlib.import_module("tapecheck.subject.host.fork_server")
    host.ForkServer(Path(scratch)).serve(loader, name, device)
