"""The entries of a probe on which frameworks and their users do not agree."""

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.probes.data import Probe
from tapecheck.probes.inputs import arrays_of
from tapecheck.probes.referee.function import RealFunction
from tapecheck.probes.referee.result import Convention

DISPUTED = Convention("frameworks and their users dispute the derivative there")


def disputed_outputs(probe: Probe) -> Array:
    """A mask that broadcasts to any output. An elementwise op is asked entry by entry."""
    is_disputed, args = probe.row.disputed, probe.form.args
    if is_disputed is None:
        return np.array(False)
    operands = arrays_of(probe).operands
    if not probe.row.elementwise:
        return np.array(is_disputed(*operands, **args))
    entries = np.broadcast(*operands)
    return np.array([is_disputed(*entry, **args) for entry in entries], bool).reshape(entries.shape)


def disputed_slopes(probe: Probe, function: RealFunction) -> Array:
    """A mask of the table of derivatives: those of a disputed output, by what it is made of."""
    mask = disputed_outputs(probe)
    if not mask.ndim:
        return np.full((function.outputs.size, function.sources.size), bool(mask))
    reached = []
    for shape in function.sources.shapes:
        places = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        reached.append(np.isin(places, np.broadcast_to(places, mask.shape)[mask]) * (1 + 1j))
    return np.outer(function.outputs.pack([mask * (1 + 1j)]), function.sources.pack(reached)) > 0
