"""Keras inside the subject's process: its back end's `Library`, under Keras's version."""

from __future__ import annotations

import importlib
import os
import runpy
from pathlib import Path

from tapecheck.subject.host.library import Library


def load(name: str, device: str) -> Library:
    backend = os.environ["KERAS_BACKEND"]
    loader = runpy.run_path(str(Path(__file__).parents[1] / backend / "host.py"))["load"]
    library: Library = loader(backend, device)
    library.front = name, importlib.import_module(name).__version__
    library.is_wide = False
    return library
