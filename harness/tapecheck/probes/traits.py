"""What is unusual about a probe. On a shrunk probe, that is what the defect depends on."""

import math
import re
from typing import Literal

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.ops.row import COMPLEX, HALF, Argument, Call, Code, Op, Operand, spell
from tapecheck.probes.conditioning import is_ill_conditioned
from tapecheck.probes.data import Probe
from tapecheck.probes.methods import METHODS
from tapecheck.probes.values import HUGE, TINY, is_matrix, special_points

InputClass = Literal["ill-conditioned", "huge", "tiny", "degenerate", "zero", "point", "tie", ""]


def input_class(probe: Probe) -> InputClass:
    """The most unusual thing about the operands' values."""
    pairs = list(zip(probe.row.operands, probe.numbers, strict=False))
    # Training meets such matrices, so a defect of the gradient must not pass for an overflow.
    is_first = METHODS[probe.way].order == 1
    is_trained = [is_first and is_matrix(o) and is_ill_conditioned(x) for o, x in pairs]
    others = [frozen for frozen, skip in zip(probe.operands, is_trained, strict=True) if not skip]
    sizes = np.abs([value for frozen in others for value in frozen.values])
    if np.any(sizes >= HUGE):
        return "huge"
    if np.any((sizes > 0) & (sizes < TINY)):
        return "tiny"
    if any(is_trained):
        return "ill-conditioned"
    if any(_is_degenerate(operand, x) for operand, x in pairs if is_matrix(operand)):
        return "degenerate"
    loose = [(operand, x) for operand, x in pairs if not is_matrix(operand)]
    if any(np.any(x == 0) for _, x in loose):
        return "zero"
    if any(_has_point(operand, x) for operand, x in loose):
        return "point"
    entries = [entry for _, x in loose for entry in np.abs(x).flat]
    return "tie" if len(set(entries)) < len(entries) else ""


def is_extreme(probe: Probe) -> bool:
    return input_class(probe) in ("tiny", "huge")


def _has_point(operand: Operand, x: Array) -> bool:
    on_axis = x.dtype.kind == "c" and np.any(x.imag == 0)
    return bool(on_axis or np.isin(x.real, special_points(operand)).any())


def _is_degenerate(operand: Operand, x: Array) -> bool:
    """It has a zero entry, or a singular value that is zero or repeated."""
    if np.any(x == 0) or x.ndim < 2 or not x.size:
        return bool(np.any(x == 0))
    gaps = np.diff(np.linalg.svd(x, compute_uv=False), append=0)
    return bool(np.any(np.abs(gaps) < 1e-9))


def call_traits(op: Op, call: Call) -> frozenset[str]:
    """How a call differs from the op's first."""
    first = op.calls[0]
    traits = {
        trait
        for name, value in call.args.items()
        if name not in first.args or spell(value) != spell(first.args[name])
        for trait in _argument_traits(name, value)
    }
    if op.is_large(call):
        traits.add("large")
    elif 0 in call.shapes[0] or any(0 in shape and shape != (0,) for shape in call.shapes):
        # A later operand of shape (0,) is one that the call leaves out.
        traits.add("empty")
    elif op.elementwise and len(set(call.shapes)) > 1:
        traits.add("broadcast")
    elif not traits and call != first:
        traits.add("shape")
    return frozenset(traits)


def _argument_traits(name: str, value: Argument) -> list[str]:
    match value:
        case str(text) | Code(text):
            return [f"{name}-{re.sub('[^A-Za-z0-9_]', '', text.removeprefix('tf.'))}"]
        case np.ndarray() if value.dtype.name in ("int16", "int64"):
            return [name, value.dtype.name]
        case _:
            return [name]


def dtype_trait(dtype: str) -> str:
    if dtype in COMPLEX:
        return "complex"
    return "half" if dtype in HALF else ""


def input_rarity(probe: Probe) -> float:
    """Decades between 1 and the farthest non-zero input, and a little for each other oddity."""
    sizes = [abs(value) for frozen in probe.operands for value in frozen.values if value]
    decades = max((abs(math.log10(size)) for size in sizes), default=0.0)
    oddities = len(call_traits(probe.row, probe.form)) + bool(dtype_trait(probe.dtype))
    return round(decades) + oddities / 4
