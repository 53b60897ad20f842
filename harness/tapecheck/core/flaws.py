"""How a result is wrong, in words that hold across inputs and machines.

A flaw is `zero`, `nonfinite`, `error 0.01` for finite numbers that are off by that share of their
size, or else what was observed, such as `None`, `raises ValueError` or `float32[2]`.
"""

import math
import re

_NUMBER = re.compile(r"(?<![\w.])-?(?:nan|inf|\d+(?:\.\d*)?(?:e[-+]?\d+)?)(?![\w.])")
_FORM = re.compile(r"\w+\[[\d, ]*\]")
_ERROR = re.compile(r"error (\d+(?:\.\d*)?(?:e[-+]?\d+)?)")

# One fault's error moves by about this factor with the weights and the rounding.
_ABOUT = 3
# Beside the largest entry, a difference below this share may be rounding.
_ROUNDING = 1e-5
_SLIGHT = 1e-4


def flaw_of(expected: str, observed: str) -> str:
    """Given a failure's two texts."""
    true, found = _numbers(expected), _numbers(observed)
    if not found:
        return observed
    if len(true) != len(found):
        return "wrong" if all(map(math.isfinite, found)) else "nonfinite"
    pairs = [(t, f) for t, f in zip(true, found, strict=True) if repr(t) != repr(f) and t != f]
    if not all(math.isfinite(f) for _, f in pairs):
        return "nonfinite"
    if not pairs or not all(math.isfinite(t) for t, _ in pairs):
        return "wrong"
    largest = max(abs(t) for t in true if math.isfinite(t)) or 1.0
    pairs = [(t, f) for t, f in pairs if abs(t - f) > _ROUNDING * largest] or pairs
    errors = [(abs(t - f) / max(abs(t), min(abs(f), largest)), f) for t, f in pairs]
    gross = [f for error, f in errors if error > 0.1]
    if gross and not any(gross):
        return "zero"
    return f"error {min(max(errors)[0], 1e300):.2g}"


def is_slight(expected: str, observed: str) -> bool:
    """Whether four digits of the largest entry are right, and no entry is further off than that."""
    true, found = _numbers(expected), _numbers(observed)
    allowed = _SLIGHT * max(map(abs, true), default=0.0)
    pairs = zip(true, found, strict=False)
    return len(true) == len(found) > 0 and all(abs(t - f) < allowed < math.inf for t, f in pairs)


def _numbers(text: str) -> list[float]:
    if text.startswith("raises "):
        return []
    return [float(number) for number in _NUMBER.findall(_FORM.sub("", text))]


def error_of(flaw: str) -> float | None:
    match = _ERROR.fullmatch(flaw)
    return float(match[1]) if match else None


def is_within(flaw: str, pinned: str) -> bool:
    """Whether a flaw is the pinned one, or a finite error that is no larger than about that.

    `wrong` is a finite error of any size.
    """
    flaw, pinned = flaw.lower(), pinned.strip().lower()
    error = 1.0 if flaw == "zero" else error_of(flaw)
    most = math.inf if pinned == "wrong" else error_of(pinned)
    return flaw == pinned or (error is not None and most is not None and error <= _ABOUT * most)
