"""What a shape rule is, the choices that it may make, and how one rule is made from another."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self, TypeAlias, TypeVar

import numpy as np
from hypothesis import strategies as st

from tapecheck.core.arrays import Array
from tapecheck.ops.call import Argument, Call, Shape

T = TypeVar("T")

MOST_AXES = 5
# Hypothesis also draws the literals of whatever local modules are imported, which would make a seed
# give other calls in another process. No literal lies this far out.
_FAR = 3**40
_MOST_DRAWN_ONE_BY_ONE = 8


@cache
def _integers(count: int) -> st.SearchStrategy[int]:
    return st.integers(_FAR, _FAR + count - 1)


@dataclass(frozen=True)
class CallChoices:
    """Each is a draw of Hypothesis's, and shrinks towards the first that is offered."""

    draw: st.DrawFn

    def number(self, low: int, high: int) -> int:
        return low + self.draw(_integers(high - low + 1)) - _FAR

    def of(self, options: Sequence[T]) -> T:
        return options[self.number(0, len(options) - 1)]

    def flag(self) -> bool:
        return self.of((False, True))

    def order(self, count: int) -> list[int]:
        """A permutation."""
        left = list(range(count))
        return [left.pop(self.number(0, len(left) - 1)) for _ in range(count)]

    def axis(self, rank: int) -> int:
        """Counted from either end."""
        axes: list[int] = [*range(rank), *range(-rank, 0)]
        return self.of(axes)

    def width(self, like: int) -> int:
        """The size of a new axis, such as a layer's units, beside one of this size."""
        return self.number(1, min(max(like, 3), 128))

    def indices(self, shape: Shape, low: int, high: int) -> Array:
        """Many of them are one draw, and may crowd on a few values as a text's tokens do."""
        if (count := math.prod(shape)) <= _MOST_DRAWN_ONE_BY_ONE:
            values = [self.number(low, high) for _ in range(count)]
        else:
            last = self.of((high, min(high, low + 1)))
            rng = random.Random(self.number(0, 2**16))
            values = [rng.randint(low, last) for _ in range(count)]
        return np.array(values, self.of(("int32", "int64"))).reshape(shape)


Drawing: TypeAlias = Callable[[CallChoices, Shape], Call]


@dataclass(frozen=True)
class ShapeRule:
    """How to draw a valid call from the shape of its first operand. No shape in it is empty."""

    draw: Drawing
    ranks: range = range(1, MOST_AXES + 1)
    admits: Callable[[Shape], bool] = lambda _: True

    def takes(self, shape: Shape) -> bool:
        return len(shape) in self.ranks and all(shape) and self.admits(shape)

    def then(self, change: Callable[[CallChoices, Call], Call]) -> Self:
        return replace(self, draw=lambda choose, shape: change(choose, self.draw(choose, shape)))

    def having(self, **options: Sequence[Argument]) -> Self:
        """With more arguments, which change no shape. One that is drawn as None is left out."""

        def change(choose: CallChoices, call: Call) -> Call:
            more = {name: choose.of(values) for name, values in options.items()}
            return replace(call, args={**call.args, **_present(more)})

        return self.then(change)

    def beside(self, *shapes: Shape) -> Self:
        """With more operands, whose shapes never change."""
        return self.then(lambda _, call: replace(call, shapes=call.shapes + shapes))

    def renamed(self, **names: str) -> Self:
        def change(_: CallChoices, call: Call) -> Call:
            return replace(call, args={names.get(old, old): x for old, x in call.args.items()})

        return self.then(change)

    def of_rank(self, least: int, most: int = MOST_AXES) -> Self:
        return replace(self, ranks=range(least, most + 1))


def shape_rule(
    least: int = 1, most: int = MOST_AXES, admits: Callable[[Shape], bool] = lambda _: True
) -> Callable[[Drawing], ShapeRule]:
    """A decorator, given the ranks and the shapes that the first operand may have."""
    return lambda draw: ShapeRule(draw, range(least, most + 1), admits)


def _present(args: Mapping[str, Argument]) -> dict[str, Argument]:
    return {name: value for name, value in args.items() if value is not None}


def giving(result: Sequence[int], /, *shapes: Shape, **args: Argument) -> Call:
    """A call with one output. An argument that is None is left out."""
    return Call(shapes, _present(args), (tuple(result),))


def resized(shape: Shape, axis: int, *sizes: int) -> Shape:
    """With these sizes, or with none, in place of one axis."""
    axis %= len(shape)
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


@shape_rule(0)
def unchanged(choose: CallChoices, shape: Shape) -> Call:
    return giving(shape, shape)


def broadcast_to_it(choose: CallChoices, shape: Shape) -> Shape:
    """A shape that broadcasts to this one."""
    return tuple(choose.of((size, 1)) for size in shape[choose.number(0, len(shape)) :])


def entrywise(stored: Sequence[Call], *, broadcasts: bool) -> ShapeRule:
    """With the arguments of any stored call. Its later operands may broadcast to the first."""

    def draw(choose: CallChoices, shape: Shape) -> Call:
        model = choose.of(stored)
        others = [broadcast_to_it(choose, shape) if broadcasts else shape for _ in model.shapes[1:]]
        return Call((shape, *others), model.args, (shape,))

    return shape_rule(0)(draw)
