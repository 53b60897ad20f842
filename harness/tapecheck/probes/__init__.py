"""Op probes: their data, where they are drawn, and their scripts."""

from tapecheck.probes.data import Probe
from tapecheck.probes.plan import sample

__all__ = ["Probe", "sample"]
