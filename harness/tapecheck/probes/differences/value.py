"""The little that can be said of a forward value without a definition."""

from collections.abc import Sequence

import numpy as np

from tapecheck.probes.data import Probe
from tapecheck.probes.values import holding
from tapecheck.script import Value


def is_plainest(probe: Probe) -> bool:
    """A row vouches that its op has a finite value at these operands, and at no others."""
    return probe == holding(probe)


def is_spoiled(probe: Probe, outputs: Sequence[Value]) -> bool:
    """Whether the outputs are not tensors of numbers, or not finite where they must be."""
    are_numbers = [isinstance(y, np.ndarray) and y.dtype.kind not in "OSU" for y in outputs]
    if len(outputs) != probe.row.outputs or not all(are_numbers):
        return True
    return not all(np.isfinite(y).all() for y in outputs) and is_plainest(probe)
