"""The referee: it judges derivatives from an op's forward definition and nothing else."""

from tapecheck.judge.referee.rule import Referee
from tapecheck.judge.referee.ruling import Ruling

__all__ = ["Referee", "Ruling"]
