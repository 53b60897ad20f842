"""Generated programs that mix ops with everything that can be done to a tape."""

from tapecheck.tapes.program.features import FEATURES, ops_of
from tapecheck.tapes.program.syntax import TapeCheck

__all__ = ["FEATURES", "TapeCheck", "ops_of"]
