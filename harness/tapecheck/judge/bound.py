"""The error bound, as it was released."""

from tapecheck.tapes.bound import judge_runs

__all__ = ["judge_runs"]
