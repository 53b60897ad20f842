"""The end of a timed run, in stages, so that it keeps its time with shrinking included."""

import math
from dataclasses import dataclass

from tapecheck.run.fuzz.shard import Deadlines
from tapecheck.run.totals import RunInfo

_SHARD_SECONDS = 5.0
_COUNTED_SHARD_SECONDS = 300.0
_SECONDS_TO_SHRINK = 60.0
_SECONDS_TO_CONFIRM = 600.0
_LONGEST_STEP = 3.0


@dataclass(frozen=True)
class Timetable:
    """Stages are measured in steps from the end. A step is 1% of the run, or a few seconds."""

    info: RunInfo
    seconds: float = math.inf

    def _until(self, steps: int) -> float:
        step = min(self.seconds / 100, _LONGEST_STEP)
        return self.seconds + steps * step - self.info.seconds

    @property
    def is_drawing(self) -> bool:
        return self._until(-5) > 0

    @property
    def is_over(self) -> bool:
        """Shards that are still out are given up."""
        return self._until(+5) <= 0

    def shard_seconds(self, subjects: int) -> float:
        """Short enough that each subject gets several turns."""
        return min(_SHARD_SECONDS, self.seconds / (6 * subjects))

    def deadlines(self, seconds: float, programs: int | None) -> Deadlines:
        draw_for = seconds if programs is None else _COUNTED_SHARD_SECONDS
        shrink_until = min(self._until(-2), draw_for + _SECONDS_TO_SHRINK)
        stop_at = min(self._until(+4), shrink_until + _SECONDS_TO_CONFIRM)
        return Deadlines(draw_for, self._until(-5), shrink_until, stop_at, programs)
