"""Plain operands, and what makes others less than plain."""

import math
import random
from collections.abc import Iterator, Sequence
from functools import cache

import ml_dtypes
import numpy as np

from tapecheck.core.arrays import Array, Frozen, numpy_dtype, real_dtype
from tapecheck.ops.row import COMPLEX, Call, Op, Operand, Shape
from tapecheck.probes.data import Probe, operand_dtype

SPECIAL = (0.0, 1.0, -1.0, 2.0, 0.5)
# Numbers beyond these are tiny or huge: there a formula may cancel, overflow or underflow.
TINY, HUGE = 1 / 16, 8.0


@cache
def limits(dtype: str) -> tuple[float, float, float]:
    """Epsilon, the smallest normal number and the largest number."""
    info = ml_dtypes.finfo(numpy_dtype(real_dtype(dtype)))
    return float(info.eps), float(info.tiny), float(info.max)


def coarsest_limits(dtype: str, outputs: Sequence[Array]) -> tuple[float, float, float]:
    """An op that changes the dtype is as coarse as the coarser of the two."""
    dtypes = {dtype} | {y.dtype.name for y in outputs if y.dtype.kind not in "iub"}
    epsilons, tinies, largests = zip(*map(limits, dtypes), strict=True)
    return max(epsilons), max(tinies), min(largests)


def special_points(operand: Operand) -> list[float]:
    """A bound that is itself tiny or huge only limits the draws: it is no edge of the domain."""
    edges = [edge for edge in (operand.low, operand.high) if TINY <= abs(edge) < HUGE]
    points = dict.fromkeys(map(float, (*SPECIAL, *edges, *operand.points)))
    return [point for point in points if operand.low <= point <= operand.high]


def signed_shares(rng: random.Random, shape: Shape) -> Array:
    """Directions in which to move by a rounding. None is small, so that each entry does move."""
    draws = [rng.choice((-1, 1)) * rng.uniform(0.6, 1) for _ in range(math.prod(shape))]
    return np.reshape(draws, shape)


def is_complex(operand: Operand, dtype: str) -> bool:
    return dtype in COMPLEX and not operand.real


def is_matrix(operand: Operand) -> bool:
    return operand.structure in ("matrix", "hermitian", "positive_definite")


def cast(op: Op, dtype: str, operands: Sequence[Array]) -> list[Array]:
    """The operands as a probe of this dtype holds them. Adding 0 clears the sign of a zero."""
    with np.errstate(over="ignore"):
        return [
            np.asarray((x if is_complex(operand, dtype) else np.real(x)) + 0.0).astype(
                numpy_dtype(operand_dtype(operand, dtype))
            )
            for operand, x in zip(op.operands, operands, strict=True)
        ]


def freeze(op: Op, dtype: str, operands: Sequence[Array]) -> tuple[Frozen, ...]:
    return tuple(map(Frozen.of, cast(op, dtype, operands)))


def are_finite(operands: Sequence[Frozen]) -> bool:
    """Whether their dtype held the numbers without overflow."""
    return all(np.isfinite(x.values).all() for x in operands)


@cache
def _short_fractions() -> list[float]:
    """Distinct numbers near 1, the shortest first, in no order that a kernel could favour."""
    rng = random.Random(0)
    numbers = [0.75, 1.5, 1.25]
    for denominator in (8, 16, 32, 64, 128, 256):
        odd = [k / denominator for k in range(denominator // 4 + 1, 5 * denominator // 2, 2)]
        numbers += sorted((x for x in odd if x not in numbers), key=lambda _: rng.random())
    return numbers


def plain_numbers(operand: Operand, used: set[float]) -> Iterator[float]:
    """Numbers in the operand's range at which nothing is special. It adds their sizes to `used`."""
    start = operand.low if operand.low > 1 else 0.0
    special = special_points(operand)
    signed = operand.structure != "distribution"
    while True:
        for size in _short_fractions():
            signs = (-1, 1) if signed and len(used) % 3 == 2 else (1, -1)
            fits = [x for s in signs if operand.low < (x := s * (start + size)) < operand.high]
            if fits and size not in used and fits[0] not in special:
                used.add(size)
                yield fits[0]
        if not used:
            raise ValueError(f"the range of `{operand.name}` holds no number near 1")
        used.clear()


def structured(operand: Operand, x: Array) -> Array:
    """The array made to meet the operand's precondition, with as little change as it takes."""
    if operand.structure == "distribution":
        # The program divides by the sum, and an extreme one would test that division, not the op.
        largest = np.max(np.abs(x), -1, keepdims=True, initial=0)
        is_extreme = (largest > 0) & ((largest < TINY) | (largest >= HUGE))
        return np.asarray(np.abs(x) / np.where(is_extreme, largest, 1))
    if operand.structure not in ("hermitian", "positive_definite") or not x.size:
        return x
    strict = np.tril(x, -1)
    mirrored = strict + np.conj(np.swapaxes(strict, -1, -2))
    diagonal = np.real(np.diagonal(x, axis1=-2, axis2=-1))
    if operand.structure == "positive_definite":
        mirrored = mirrored / 2 ** math.ceil(math.log2(x.shape[-1]))
        diagonal = np.abs(diagonal) + (abs(mirrored.real) + abs(mirrored.imag)).sum(-1)
    whole: Array = mirrored + diagonal[..., None] * np.eye(x.shape[-1])
    return whole


def plain(op: Op, call: Call, dtype: str) -> list[Array]:
    """The most ordinary operands of a call: no zero, no tie, nothing far from 1."""
    used: set[float] = set()
    operands = []
    for operand, shape in zip(op.operands, call.shapes, strict=True):
        numbers, size = plain_numbers(operand, used), math.prod(shape)
        x = np.fromiter(numbers, float, size)
        if is_complex(operand, dtype):
            x = x + 1j * np.fromiter(numbers, float, size)
        operands.append(structured(operand, x.reshape(shape)))
    return operands


def holding(
    probe: Probe, operands: Sequence[Array] = (), call: Call | None = None, dtype: str = ""
) -> Probe:
    """The probe at these numbers, or else at plain ones, and perhaps in another call or dtype."""
    call, dtype = call or probe.form, dtype or probe.dtype
    frozen = freeze(probe.row, dtype, operands or plain(probe.row, call, dtype))
    return probe.but(call=call.key, dtype=dtype, operands=frozen)
