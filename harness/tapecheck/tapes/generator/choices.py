"""The choices that make a tape program, each of them a draw of Hypothesis.

Hypothesis shrinks a program by replaying its draws with some made simpler. Three habits keep the
rest of the program as it was:

- False, and the first of several, give the shorter program.
- What can be left out is drawn by `maybe`, so that its draws go together.
- The statements so far may change the odds of a choice, but do not make it sure. A sure choice is
  not drawn, and one draw fewer would hand each later draw to the wrong choice.
"""

from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import accumulate
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
from hypothesis import strategies as st
from hypothesis.lowlevel import weighted_booleans

_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")

# Hypothesis also draws the literals of whatever local modules are imported, which would make a seed
# give other programs in another process. No literal lies this far out.
_FAR = 3**40
_CONTENTS = 2**16
# Hypothesis favours the ends of a wider range.
_FACES = 128

NEARLY_ALWAYS = 0.995
"""The odds of a step that nearly every program has, but that a shrunk one may do without."""


def nearly(condition: object) -> float:
    """Odds that all but settle a choice, and leave it drawn."""
    return NEARLY_ALWAYS if condition else 1 - NEARLY_ALWAYS


@cache
def _booleans(probability: float) -> st.SearchStrategy[bool]:
    return weighted_booleans(p=probability)


@cache
def _indices(count: int) -> st.SearchStrategy[int]:
    return st.integers(_FAR, _FAR + count - 1)


class Choices:
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw
        self._actions: list[Callable[[], Any]] = []
        # A strategy for each action would cost more to make than its draws do.
        self._part = st.builds(self._act)
        self._nested_part = st.builds(lambda: self._act())

    def _act(self) -> Any:
        return self._actions.pop()()

    def chance(self, probability: float) -> bool:
        return (
            self._draw(_booleans(round(probability, 3))) if 0 < probability < 1 else probability > 0
        )

    def usually(self, probability: float) -> bool:
        """As `chance`, where True gives the simpler program."""
        return not self.chance(1 - probability)

    def index(self, count: int) -> int:
        return self._draw(_indices(count)) - _FAR

    def one_of(self, items: Sequence[_T]) -> _T:
        return items[self.index(len(items))]

    def among(self, *pools: tuple[Sequence[_T], float]) -> _T:
        """An item of one of several lists. Each list has a weight, unless it is empty."""
        items = [item for pool, _ in pools for item in pool]
        return items[self._roll([weight / len(pool) for pool, weight in pools for _ in pool], 1)]

    def recent(self, items: Sequence[_T]) -> _T:
        """Most often the last."""
        return self.among((items[-1:], 7), (items, 3))

    def rotated(self, items: Sequence[_T]) -> list[_T]:
        start = self.index(len(items) or 1)
        return [*items[start:], *items[:start]]

    def weighted(self, weights: Mapping[_T, float]) -> _T:
        """A long table takes two dice, or some of its rarest items would have no face."""
        dice = 1 if len(weights) < _FACES // 8 else 2
        return list(weights)[self._roll(list(weights.values()), dice)]

    def _roll(self, weights: list[float], dice: int) -> int:
        place = sum(self.index(_FACES) / _FACES ** (die + 1) for die in range(dice))
        bounds = list(accumulate(weights))
        return bisect(bounds, (place + 0.5 / _FACES**dice) * bounds[-1])

    def contents(self) -> np.random.Generator | None:
        """The source of one array's entries. None stands for the plainest."""
        seed = self.index(_CONTENTS)
        return np.random.default_rng(seed) if seed else None

    def together(self, action: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
        """Make an action's draws as one, which Hypothesis can simplify, move or copy whole."""
        self._actions.append(partial(action, *arguments))
        result: _T = self._draw(self._part)
        return result

    def nested(self, action: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
        """As `together`, for an action that holds its like, which may then take its place."""
        self._actions.append(partial(action, *arguments))
        result: _T = self._draw(self._nested_part)
        return result

    def maybe(
        self, probability: float, action: Callable[[*_Arguments], _T], *arguments: *_Arguments
    ) -> _T | None:
        if not probability:
            return None
        return self.together(lambda: action(*arguments) if self.chance(probability) else None)

    def repeatedly(
        self,
        most: int,
        probability: float,
        action: Callable[[*_Arguments], object],
        *arguments: *_Arguments,
    ) -> None:
        """Go on with this probability. Each turn can be left out without ending the loop."""
        for _ in range(most):
            if not self.chance(probability):
                return
            self.maybe(NEARLY_ALWAYS, action, *arguments)
