"""A probe's op as a function from real coordinates to real coordinates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from flint import acb, arb

from tapecheck.core.arrays import Array
from tapecheck.ops.balls import NAN, Balls, each
from tapecheck.ops.row import Shape
from tapecheck.probes.data import Probe
from tapecheck.probes.definition import OutsideDomainError, evaluate

_complex = each(acb, 2)


@dataclass(frozen=True)
class Layout:
    """Where several arrays lie in one real vector. A complex entry takes two neighbours."""

    shapes: tuple[Shape, ...]
    complexes: tuple[bool, ...]

    @classmethod
    def of(cls, arrays: Sequence[Array]) -> Self:
        return cls(tuple(x.shape for x in arrays), tuple(x.dtype.kind == "c" for x in arrays))

    @cached_property
    def slices(self) -> list[slice]:
        slices, start = [], 0
        for shape, is_complex in zip(self.shapes, self.complexes, strict=True):
            slices.append(slice(start, start := start + math.prod(shape) * (1 + is_complex)))
        return slices

    @property
    def size(self) -> int:
        return int(self.slices[-1].stop)

    def pack(self, arrays: Sequence[Array]) -> Array:
        return np.concatenate(
            [
                np.ravel(x).astype(np.complex128).view(np.float64)
                if is_complex
                else np.ravel(x).real.astype(np.float64)
                for x, is_complex in zip(arrays, self.complexes, strict=True)
            ]
        )

    def unpack(self, vectors: Array) -> list[Array]:
        """The arrays in a vector, or in each row of a matrix."""
        arrays = []
        for shape, is_complex, place in zip(self.shapes, self.complexes, self.slices, strict=True):
            part = np.ascontiguousarray(vectors[..., place])
            part = part.view(np.complex128) if is_complex else part
            arrays.append(part.reshape(vectors.shape[:-1] + shape))
        return arrays

    def moduli(self, vector: Array) -> Array:
        """For each coordinate, the modulus of the entry that it is part of."""
        return self.pack([np.abs(x) * (1 + 1j) for x in self.unpack(vector)])


class RealFunction:
    """Evaluates at the current precision. Outside the op's domain every output is NaN."""

    def __init__(self, probe: Probe, operands: Sequence[Array], outputs: Layout) -> None:
        self._op, self._call = probe.row, probe.form
        self.operands = Layout.of(operands)
        self.sources = Layout.of([operands[i] for i in probe.positions])
        self.outputs = outputs
        self.point = self.operands.pack(operands)
        places = np.arange(self.operands.size)
        self.free = np.concatenate([places[self.operands.slices[i]] for i in probe.positions])
        """The sources' coordinates, among those of all operands."""

    def __call__(self, point: Balls, centre: Balls) -> Balls:
        """The outputs at `point`. A stopped operand stays at `centre`."""
        layout = self.operands
        operands = []
        for operand, shape, is_complex, place in zip(
            self._op.operands, layout.shapes, layout.complexes, layout.slices, strict=True
        ):
            flat = (centre if operand.stopped else point)[place]
            operands.append(
                (_complex(flat[::2], flat[1::2]) if is_complex else flat).reshape(shape)
            )
        try:
            outputs = evaluate(self._op, self._call, operands)
        except OutsideDomainError:
            return np.full(self.outputs.size, NAN)
        numbers = []
        for output, is_complex in zip(outputs, self.outputs.complexes, strict=True):
            for entry in output.ravel().tolist():
                if is_complex:
                    numbers += [arb(entry.real), arb(entry.imag)]
                else:
                    numbers.append(entry if type(entry) is arb else arb(entry.real))
        return np.array(numbers, object)
