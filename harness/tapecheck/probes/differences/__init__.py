"""The judge of rows that have no definition: it differences the op's own forward values."""

from tapecheck.probes.differences.rule import BASIS, DifferenceJudge
from tapecheck.probes.differences.value import is_plainest, is_spoiled

__all__ = ["BASIS", "DifferenceJudge", "is_plainest", "is_spoiled"]
