"""Whether two printed observations are the same but for rounding."""

import math
import re

_NUMBER = re.compile(r"(?<![\w.])(-?(?:\d+\.\d*(?:e[-+]?\d+)?|\d+e[-+]?\d+))")

# Two runs of one wrong formula may lose half of the digits, as the referee allows sound ones to:
# these are the square roots of each dtype's precision. The coarsest dtype named decides.
_ROUNDING = {"bfloat16": 9e-2, "float16": 3e-2, "float32": 3e-4, "complex64": 3e-4}
_DOUBLE_ROUNDING = 1.5e-8


def same_observation(a: str, b: str) -> bool:
    """The text must match, and each float to within rounding of the largest one."""
    parts_a, parts_b = (_NUMBER.split(" ".join(text.lower().split())) for text in (a, b))
    if parts_a[::2] != parts_b[::2]:
        return False
    pairs = [(float(x), float(y)) for x, y in zip(parts_a[1::2], parts_b[1::2], strict=True)]
    largest = max((abs(x) for pair in pairs for x in pair), default=0.0)
    rounding = _rounding(a.lower())
    # An entry far below the largest may be all cancellation noise, at full precision only.
    noise = 16 * rounding**2 * largest
    return all(math.isclose(x, y, rel_tol=rounding, abs_tol=noise) for x, y in pairs)


def _rounding(text: str) -> float:
    named = [rounding for dtype, rounding in _ROUNDING.items() if dtype in text]
    if named:
        return max(named)
    return _DOUBLE_ROUNDING if "float64" in text or "complex128" in text else _ROUNDING["float32"]
