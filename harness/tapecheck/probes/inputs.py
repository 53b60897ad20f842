"""The arrays that a probe's program is given."""

import math
import random
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tapecheck.core.arrays import Array, numpy_dtype
from tapecheck.ops.row import COMPLEX, HALF, Call, Op, Shape
from tapecheck.probes.data import Probe, operand_dtype
from tapecheck.probes.definition import approximate, evaluate
from tapecheck.probes.values import plain

# Only a definition tells an output's shape in advance. Without one, the script repeats this many
# weights to fill it: a prime, so that rows of the output get different ones.
_WEIGHTS_TO_REPEAT = (13,)


@dataclass(frozen=True)
class Arrays:
    operands: list[Array]
    sources: list[Array]
    """Those of the operands that are differentiated."""
    cotangents: list[Array]
    """One for each output."""
    directions: list[Array]
    """One for each source. They are positive, so that they point one way at a domain's edge."""
    tangents: list[Array]
    """Second directions: with equal ones, two nested accumulators could be confused unseen."""


@lru_cache(maxsize=4096)
def outputs_of(op: Op, call: Call, complex_operands: bool) -> list[tuple[Shape, bool]]:
    """The shape of each output's cotangent, and whether it is complex."""
    if op.exact is None:
        return [(_WEIGHTS_TO_REPEAT, False)] * op.outputs
    if op.is_large(call) and not op.curved:
        outputs = evaluate(op, call, [np.ones(shape) for shape in call.shapes])
    else:
        operands = plain(op, call, "complex128" if complex_operands else "float64")
        outputs = approximate(op, call, operands)
    return [(output.shape, output.dtype.kind == "c") for output in outputs]


@lru_cache(maxsize=256)
def arrays_of(probe: Probe) -> Arrays:
    # Python promises to keep the stream of `random()`, which stored probes depend on.
    rng = random.Random(probe.seed)
    outputs = outputs_of(probe.row, probe.form, probe.dtype in COMPLEX)
    if probe.is_large:
        return _large(probe, [shape for shape, _ in outputs], rng)

    def weights(shape: Shape, dtype: str, *, signed: bool) -> Array:
        """Eighths from 0.5 to 2, which every dtype holds exactly.

        They repeat as late as possible: softmax, for one, is blind to an even direction.
        """
        if not probe.seed:
            return np.ones(shape, numpy_dtype(dtype))
        parts = (2 if dtype in COMPLEX else 1, *shape)
        sizes = (4 + _ranks(rng, (max(13, math.prod(parts)),)) % 13)[: math.prod(parts)] / 8
        if signed:
            sizes = np.where(_uniform(rng, sizes.shape) < 0.5, -sizes, sizes)
        real, *imag = sizes.reshape(parts)
        return np.asarray(real + 1j * imag[0] if imag else real).astype(numpy_dtype(dtype))

    wide = probe.dtype in ("float64", "complex128")
    dtypes = ("float64", "complex128") if wide else ("float32", "complex64")
    operands = [frozen.thaw() for frozen in probe.operands]
    sources = [operands[i] for i in probe.positions]
    cotangents = [weights(shape, dtypes[is_complex], signed=True) for shape, is_complex in outputs]
    directions, tangents = (
        [weights(x.shape, x.dtype.name, signed=False) for x in sources] for _ in range(2)
    )
    scaled = [np.asarray(c * 2.0**probe.exponent, c.dtype) for c in cotangents]
    return Arrays(operands, sources, scaled, directions, tangents)


def _uniform(rng: random.Random, shape: Shape) -> Array:
    return np.array([rng.random() for _ in range(math.prod(shape))]).reshape(shape)


def _ranks(rng: random.Random, shape: Shape) -> Array:
    return np.argsort(_uniform(rng, shape), None).reshape(shape)


def _large(probe: Probe, outputs: list[Shape], rng: random.Random) -> Arrays:
    """Small integers, so that sums of their products are exact in any order.

    Not so in half precision. There the cotangents have one sign, as those of a mean loss do, so
    that a sum which is kept in that precision grows until it stalls.
    """

    def integers(shape: Shape, dtype: str = probe.dtype) -> Array:
        drawn = np.floor(_uniform(rng, shape) * 8) - 4
        return np.asarray(drawn + (drawn >= 0), numpy_dtype(dtype))

    def distinct(position: int) -> Array:
        """Spaced so that entries of the later operands, added to them, make no ties either."""
        spacing = math.prod(map(math.prod, shapes[position + 1 :]))
        return (spacing * _ranks(rng, shapes[position])).astype(probe.dtype)

    shapes = probe.form.shapes
    dtypes = [operand_dtype(operand, probe.dtype) for operand in probe.row.operands]
    operands = [
        distinct(i) if probe.row.selects else integers(shape, dtypes[i])
        for i, shape in enumerate(shapes)
    ]
    sources = [operands[i] for i in probe.positions]
    directions = [integers(x.shape) for x in sources]
    cotangents = [np.abs(c) if probe.dtype in HALF else c for c in map(integers, outputs)]
    scaled = [np.asarray(c * 2.0**probe.exponent, c.dtype) for c in cotangents]
    return Arrays(operands, sources, scaled, directions, directions)


def has_empty_output(probe: Probe) -> bool:
    return not all(cotangent.size for cotangent in arrays_of(probe).cotangents)
