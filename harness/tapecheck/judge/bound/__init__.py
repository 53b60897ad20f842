"""The error bound: whether a tape program's outcome is one that sound arithmetic could give.

The script runs on the reference with a radius beside every number, which bounds what rounding can
do to it. Where the subject reported its forward values, each is checked and the reference goes on
from it, so forward errors cannot compound and no branch can flip.
"""

from tapecheck.judge.bound.judging import judge_runs

__all__ = ["judge_runs"]
