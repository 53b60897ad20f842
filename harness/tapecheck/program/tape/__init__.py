"""Generated programs that mix ops with everything that can be done to a tape."""

from tapecheck.program.tape.features import FEATURES, ops_of
from tapecheck.program.tape.strategies import sample
from tapecheck.program.tape.syntax import TapeCheck

__all__ = ["FEATURES", "TapeCheck", "ops_of", "sample"]
