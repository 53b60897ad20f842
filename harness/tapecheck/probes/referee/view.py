"""What one way of differentiating shows of a table of derivatives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tapecheck.core.arrays import Array, widened
from tapecheck.ops.row import Shape
from tapecheck.probes.inputs import Arrays
from tapecheck.probes.methods import DiffMethod
from tapecheck.probes.referee.function import RealFunction
from tapecheck.probes.referee.result import Differs, Symptom

Found = Sequence[Array | None]
"""The parts of a result, as the subject gave them."""


@dataclass(frozen=True)
class View:
    """A result has parts, the arrays that the program returns. Joined, they are one vector."""

    way: DiffMethod
    function: RealFunction
    arrays: Arrays
    outputs: Sequence[Array]

    def first_order(self) -> "View":
        return replace(self, way=self.way.first_order)

    @cached_property
    def forms(self) -> list[tuple[Shape, str]]:
        """The shape and dtype that each part must have."""
        sources, outputs = self.arrays.sources, self.outputs
        if self.way.gives == "pairs":
            return [(y.shape + x.shape, x.dtype.name) for y in outputs for x in sources]
        like = sources if self.way.gives == "sources" else outputs
        return [(x.shape, x.dtype.name) for x in like]

    def misfit(self, found: Found) -> Differs | None:
        for part, (array, (shape, dtype)) in enumerate(zip(found, self.forms, strict=True)):
            if array is not None and (array.shape, array.dtype.name) != (shape, dtype):
                symptom: Symptom = "shape" if array.shape != shape else "dtype"
                return Differs(symptom, part, np.zeros(shape), np.full(shape, np.inf), dtype)
        return None

    def filled(self, found: Found) -> list[Array]:
        """None counts as zeros."""
        pairs = zip(found, self.forms, strict=True)
        return [np.zeros(shape) if array is None else widened(array) for array, (shape, _) in pairs]

    def first_part(self, mask: Array) -> int:
        return next(part for part, entries in enumerate(self.split(mask)) if entries.any())

    @cached_property
    def _weights(self) -> Array:
        if self.way.gives == "sources":
            return self.function.outputs.pack(self.arrays.cotangents)
        last = self.arrays.directions if self.way.order == 1 else self.arrays.tangents
        return self.function.sources.pack(last)

    def _contract(self, table: Array, weights: Array) -> list[Array]:
        sources, outputs = self.function.sources, self.function.outputs
        if self.way.gives == "sources":
            return sources.unpack(weights @ table)
        if self.way.gives == "outputs":
            return outputs.unpack(table @ weights)
        # The Jacobian of a complex output is that of its real part.
        return [
            block.reshape(shape + block.shape[1:])
            for shape, is_complex, place in zip(
                outputs.shapes, outputs.complexes, outputs.slices, strict=True
            )
            for block in sources.unpack(table[place][:: 1 + is_complex])
        ]

    def parts(self, table: Array) -> list[Array]:
        return self._contract(table, self._weights)

    def apply(self, table: Array) -> Array:
        return self.join(self.parts(table))

    def terms(self, table: Array) -> Array:
        """The size that each entry would have if nothing in it cancelled."""
        return np.abs(self.join(self._contract(np.abs(table), np.abs(self._weights))))

    def touched(self, mask: Array) -> Array:
        """The entries of the result into which a masked entry of the table goes."""
        return self.terms(mask.astype(np.float64)) > 0

    @staticmethod
    def join(parts: Sequence[Array]) -> Array:
        return np.concatenate([np.ravel(part) for part in parts])

    def split(self, joined: Array) -> list[Array]:
        empty = np.zeros((self.function.outputs.size, self.function.sources.size))
        shapes = [part.shape for part in self.parts(empty)]
        pieces = np.split(joined, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]

    def scale(self, terms: Array, value: Array, first: Array) -> Array:
        """For each entry, the size of the numbers that a formula for it may pass through.

        That is the largest term of its part, and the value and the first derivative, each divided
        by the input as often as it takes to make a derivative of this order of them. `first` is
        the table of first derivatives.
        """
        function = self.function
        sources = function.sources.unpack(function.point[function.free])
        lengths = [np.maximum(np.abs(x), 1) for x in sources]
        shortest = min(float(np.min(length, initial=np.inf)) for length in lengths)
        if self.way.gives == "sources":
            total, length = np.abs(self._weights * value).sum(), self.join(lengths)
        else:
            total, length = np.abs(value).sum(), np.full(len(terms), shortest)
        scale = self._largest_in_part(terms)
        if self.way.order == 1:
            scale += total / length
            return scale
        scale += total / (length * shortest)
        scale += np.max(self.first_order().terms(first), initial=0) / length
        # A second derivative can vanish by cancellation alone, as for the norm of one number or
        # the deviation of two. What cancels is as large as the slope squared over the value.
        sizes = function.outputs.moduli(value)
        rates = np.abs(first).sum(1) / np.where(sizes, sizes, np.inf)
        scale += self._largest_in_part(self.terms(first * rates[:, None])) * (terms == 0)
        return scale

    def _largest_in_part(self, joined: Array) -> Array:
        return self.join([np.full(p.shape, np.max(p, initial=0)) for p in self.split(joined)])
