"""Probes at chosen points, and referees that need no subject."""

import numpy as np

from tapecheck.core.arrays import real_dtype
from tapecheck.ops.table import resolve
from tapecheck.probes.data import Probe
from tapecheck.probes.definition import approximate
from tapecheck.probes.referee.rule import Referee
from tapecheck.probes.values import freeze


def probe(name, *operands, dtype="float64", way="gradient", sources=None, call=""):
    """With weights of 1, in the first call that has these shapes and `call` in its key."""
    op = resolve(name)
    operands = [np.array(x, complex) for x in operands]
    shapes = tuple(x.shape for x in operands)
    key = next(c.key for c in op.calls if c.shapes == shapes and call in c.key)
    sources = tuple(sources.split()) if sources else tuple(o.name for o in op.operands)
    return Probe(op.name, key, dtype, way, sources, freeze(op, dtype, operands))


def true_outputs(probe):
    outputs = approximate(probe.row, probe.form, [x.thaw() for x in probe.operands])
    return [y if y.dtype.kind == "c" else y.astype(real_dtype(probe.dtype)) for y in outputs]


def referee(probe):
    return Referee(probe, true_outputs(probe))
