"""The referee: it judges values and derivatives from an op's forward definition alone."""

from tapecheck.probes.referee.result import RefereeResult
from tapecheck.probes.referee.rule import Referee
from tapecheck.probes.referee.value import is_ordinary, judge_value

__all__ = ["Referee", "RefereeResult", "is_ordinary", "judge_value"]
