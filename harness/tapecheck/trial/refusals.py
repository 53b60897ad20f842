"""Telling a subject that declines to differentiate something from one that fails at it."""

import re

from tapecheck.script import Raised

_REFUSALS = {"NotImplementedError", "UnimplementedError"}
# Frameworks also decline with these. Python's own "does not support" is a TypeError, and a bug.
_OBJECTIONS = {"ValueError", "InvalidArgumentError"}
_DECLINING = re.compile(r"\bnot (yet |currently )?(support|implemented)")


def is_refusal(raised: Raised) -> bool:
    """A gradient or a kernel that is merely missing from a registry is no refusal."""
    if _REFUSALS.intersection(raised.types):
        return True
    return raised.types[0] in _OBJECTIONS and bool(_DECLINING.search(raised.message))
