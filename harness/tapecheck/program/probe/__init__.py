"""Op probes: their data, where they are drawn, and their scripts."""

from tapecheck.program.probe.data import Probe
from tapecheck.program.probe.plan import sample

__all__ = ["Probe", "sample"]
