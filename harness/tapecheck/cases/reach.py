"""Where a failure is live, as read from its script. A case is fixed text, and has no replay."""

import ast
import re

from tapecheck.core.arrays import Frozen
from tapecheck.core.flaws import error_of
from tapecheck.core.reach import Reach, Sighting, are_ordinary, reach_of
from tapecheck.core.verdict import Failure

# The first that the script matches names its way of differentiating.
_WAYS = {
    "forward": r"ForwardAccumulator|jvp\(|jacfwd",
    "jacobian": r"jacobian\(|jacrev",
    "second": r"^( +)with .*Tape\(.*\n(\1 .*\n)*?\1 +with .*Tape\(|Tape\(.*Tape\(|grad\(.*grad\(",
    "gradient": "",
}
_DTYPE = re.compile(r"complex(64|128)|b?float(16|32|64)")


def reach_as_written(failure: Failure) -> Reach:
    source, inputs = failure.reproducer.source, failure.reproducer.inputs
    way = next(way for way, pattern in _WAYS.items() if re.search(pattern, source, re.MULTILINE))
    literals = [one.value for one in ast.walk(ast.parse(source)) if isinstance(one, ast.Constant)]
    numbers = [x for x in literals if isinstance(x, float)]
    numbers += [x for array in inputs for x in Frozen.of(array).values]
    is_ordinary = are_ordinary(numbers) and all(array.size for array in inputs)
    # A case may also expect an exception, a count or a structure, which is no derivative.
    dtype = _DTYPE.search(failure.dtype or failure.expected)
    is_number = failure.flaw in ("zero", "nonfinite") or error_of(failure.flaw) is not None
    is_grave = failure.kind in ("crash", "timeout") or (is_number and dtype is not None)
    return reach_of([Sighting(way, dtype[0] if dtype else "float32", is_ordinary, is_grave)])
