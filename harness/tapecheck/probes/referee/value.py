"""Whether the op computed the right value, on which every verdict on a derivative rests."""

import math
import random
from collections.abc import Sequence

import numpy as np
from flint import acb, arb, ctx

from tapecheck.core.arrays import Array, widened
from tapecheck.ops.balls import Ball, each
from tapecheck.ops.row import COMPLEX
from tapecheck.probes.data import Probe
from tapecheck.probes.definition import OutsideDomainError, evaluate
from tapecheck.probes.inputs import outputs_of
from tapecheck.probes.referee.disputes import disputed_outputs
from tapecheck.probes.referee.large import large_values
from tapecheck.probes.referee.neighbours import spread
from tapecheck.probes.referee.result import Malformed, WrongValue
from tapecheck.probes.values import coarsest_limits, holding, is_matrix, limits, signed_shares
from tapecheck.script import Value

_LEAST, _MOST = 1e-6, 1e4
_BITS = 400
# A kernel has rounded this often by the time that it makes a choice or meets a pole.
_ROUNDINGS = 4
_OPPOSITE_PAIRS = 4


def judge_value(probe: Probe, outputs: Sequence[Value]) -> Malformed | WrongValue | None:
    """What is wrong with the outputs. Their form is judged anywhere, numbers at ordinary inputs."""
    shapes = [shape for shape, _ in outputs_of(probe.row, probe.form, probe.dtype in COMPLEX)]
    if not all(map(_is_tensor, outputs)) or [y.shape for y in outputs] != shapes:
        return Malformed(shapes)
    if not probe.is_large and not _has_ordinary_sizes(probe):
        return None
    eps, tiny, _ = coarsest_limits(probe.dtype, outputs)
    with np.errstate(all="ignore"):
        true = list(map(widened, large_values(probe))) if probe.is_large else _true_values(probe)
        inaccuracy = [_half_the_digits(eps) * _sizes(probe, y) + tiny for y in true]
        wrong = _first_wrong(probe, outputs, true, inaccuracy)
        if wrong is None or probe.is_large:
            return wrong
        noise = _noise(probe, true, eps)
        allowed = [a + b for a, b in zip(inaccuracy, noise, strict=True)]
        return _first_wrong(probe, outputs, true, allowed)


def is_spoiled(probe: Probe, outputs: Sequence[Value]) -> bool:
    """Without a definition: whether the outputs are no tensors, or wrongly not finite."""
    if len(outputs) != probe.row.outputs or not all(map(_is_tensor, outputs)):
        return True
    return not all(np.isfinite(y).all() for y in outputs) and is_ordinary(probe)


def is_ordinary(probe: Probe) -> bool:
    """Whether every sound kernel has the value: far from any limit, edge, jump or pole."""
    if probe.is_large:
        return True
    if probe.row.exact is None:
        # Its row vouches for a finite value at the plainest operands, and at no others.
        return probe == holding(probe)
    if not _has_ordinary_sizes(probe):
        return False
    with np.errstate(all="ignore"):
        noise = _noise(probe, _true_values(probe), limits(probe.dtype)[0])
    return not any(np.isnan(part).any() for part in noise)


def _half_the_digits(eps: float) -> float:
    """The relative error that leaves 7 of float64's 15 decimal digits, and 3 of float32's 6."""
    return 10.0 ** -(int(-math.log10(eps)) // 2)


def _is_tensor(output: Value) -> bool:
    return isinstance(output, np.ndarray) and output.dtype.kind not in "OSU"


def _has_ordinary_sizes(probe: Probe) -> bool:
    """A formula may pass through a sum of squares, so even fourth powers must be in range."""
    most = limits(probe.dtype)[2] ** 0.25
    sizes = [abs(x) for frozen in probe.operands for x in frozen.values if x]
    # The dtype may have rounded a bound outwards.
    slack = 1 + limits(probe.dtype)[0]
    return all(max(_LEAST, 1 / most) / slack <= x <= min(_MOST, most) * slack for x in sizes)


def _first_wrong(
    probe: Probe, outputs: Sequence[Array], true: list[Array], allowed: list[Array]
) -> WrongValue | None:
    for part, (found, expected) in enumerate(zip(outputs, true, strict=True)):
        # The maximum of nothing is infinite by definition, and frameworks write what they like.
        is_judged = np.isfinite(expected + allowed[part]) & ~disputed_outputs(probe)
        if np.any(is_judged & ~(np.abs(widened(found) - expected) <= allowed[part])):
            judged = np.where(is_judged, expected, np.nan), np.where(is_judged, allowed[part], 0)
            return WrongValue(part, *judged)
    return None


def _sizes(probe: Probe, array: Array) -> Array:
    """What each entry's error is measured by. Where entries mix, that is the largest of them."""
    sizes = np.asarray(np.where(np.isfinite(array), np.abs(array), 0))
    return sizes if probe.row.elementwise else np.full(array.shape, sizes.max(initial=0))


def _noise(probe: Probe, true: list[Array], eps: float) -> list[Array]:
    """The error that the terms explain in each output. NaN where the input is not ordinary."""
    operands = probe.numbers
    around = [_true_values(probe, moved) for moved in _around(probe, operands, eps)]
    # What is left of 1 + erf(x), or of the log of a sum less its largest term, has their noise.
    cancelled = 4 * _ROUNDINGS * eps * max(float(np.max(np.abs(x), initial=1)) for x in operands)
    noise, unusual = [], []
    for value, *others in zip(true, *around, strict=True):
        size, jitter = _sizes(probe, value), spread(others, value)
        terms = jitter / (_ROUNDINGS * eps)
        noise.append(4 * jitter + cancelled + np.minimum(_half_the_digits(eps) * terms, size / 16))
        is_at_edge = np.isnan([value, *others]).any(0)
        is_ill = jitter > np.maximum(size, 1) / 4
        if any(map(is_matrix, probe.row.operands)):
            # A sound method, such as the normal equations, may square the condition.
            is_ill |= terms * math.sqrt(eps) > size / 8
        unusual.append(is_at_edge | is_ill | (size > math.sqrt(limits(probe.dtype)[2])))
    if not probe.row.elementwise:
        unusual = [np.array(any(map(np.any, unusual)))] * len(unusual)
    return [np.where(mask, np.nan, part) for mask, part in zip(unusual, noise, strict=True)]


def _around(probe: Probe, operands: list[Array], eps: float) -> list[list[Array]]:
    """Inputs a few roundings away, zeros too. Of two opposite moves, one crosses a jump or edge."""
    rng = random.Random(0)

    def move(x: Array) -> Array:
        sizes = _sizes(probe, x)
        step = signed_shares(rng, x.shape)
        step = step + 1j * signed_shares(rng, x.shape) if x.dtype.kind == "c" else step
        return np.asarray(_ROUNDINGS * eps * np.where(sizes, sizes, 1) * step)

    moves = [list(map(move, operands)) for _ in range(_OPPOSITE_PAIRS)]
    return [
        [np.asarray(x + sign * step) for x, step in zip(operands, steps, strict=True)]
        for steps in moves
        for sign in (1, -1)
    ]


def _true_values(probe: Probe, operands: list[Array] | None = None) -> list[Array]:
    """At the probe's operands, or at others. NaN outside the domain, and for a wide ball."""
    operands = operands or probe.numbers
    balls = [np.asarray(each(acb if x.dtype.kind == "c" else arb)(x), object) for x in operands]
    try:
        with ctx.workprec(_BITS):
            outputs = evaluate(probe.row, probe.form, balls)
    except OutsideDomainError:
        forms = outputs_of(probe.row, probe.form, probe.dtype in COMPLEX)
        return [np.full(shape, np.nan) for shape, _ in forms]
    numbers = [np.asarray(each(_number)(output), np.complex128) for output in outputs]
    return [y if y.imag.any() else y.real for y in numbers]


def _number(entry: Ball) -> complex:
    ball = acb(entry)
    number = complex(ball)
    if math.isinf(abs(number)):
        return math.nan if ball.is_finite() else number
    return number if ball.rad() <= 2.0**-80 * max(abs(number), 1) else math.nan
