"""The choices of one program, at the cost of one Hypothesis draw a move."""

from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import TypeVar

_T = TypeVar("_T")


class SwarmRandom(Random):
    """Hypothesis takes longer over a choice than the reference takes over an op.

    So it draws one integer for each move, and the choices within the move follow from that.
    """

    def __init__(self, draw: Callable[[], int], salt: int) -> None:
        self._draw = draw
        self._salt = hash((salt, draw()))
        self._tastes: dict[str, bool] = {}
        self._palate = Random(self._salt + 1)
        self._moves = 0
        super().__init__(self._salt)

    def roll(self) -> None:
        """Start a move. Hypothesis favours a few integers, which should not mean a few moves."""
        self._moves += 1
        self.seed(hash((self._salt, self._moves, self._draw())))

    def enabled(self, feature: str, share: float) -> bool:
        """Whether this program is one of the `share` that go in for a feature.

        Programs with much of a few features reach combinations that an even mix would not.
        """
        if feature not in self._tastes:
            self._tastes[feature] = self._palate.random() < share
        return self._tastes[feature]

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def weighted(self, weights: Mapping[_T, float]) -> _T:
        return self.choices(list(weights), list(weights.values()))[0]

    def recent(self, items: Sequence[_T]) -> _T:
        """Most often the last."""
        return items[-1] if self.chance(0.7) else self.choice(items)
