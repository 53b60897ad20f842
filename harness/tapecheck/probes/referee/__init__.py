"""The referee: it judges derivatives from an op's forward definition and nothing else."""

from tapecheck.probes.referee.result import RefereeResult
from tapecheck.probes.referee.rule import Referee

__all__ = ["Referee", "RefereeResult"]
