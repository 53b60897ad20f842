"""The outcomes that `tapecheck.judge.bound` takes, at the path under which they were released."""

from tapecheck.core.script import Raised, Returned

__all__ = ["Raised", "Returned"]
