"""Reading a subject's exception: what it says, and whether it is a refusal or a fault."""

import re

from tapecheck.script import Raised

_REFUSALS = {"NotImplementedError", "UnimplementedError"}
# Frameworks also decline with these. Python's own "does not support" is a TypeError, and a bug.
_OBJECTIONS = {"ValueError", "InvalidArgumentError"}
_DECLINING = re.compile(r"\b(not (yet |currently )?|only )(support|implemented)")
# How a call is turned down without those words: a dtype, a shape or an argument is not taken.
_REJECTIONS = {*_OBJECTIONS, "TypeError", "NotFoundError", "ImportError"}
_LACKING = re.compile(r"(?<!'NoneType' object) has no attribute |\bUNIMPLEMENTED:")
_INTERNAL = {
    *("InternalError", "ResourceExhaustedError", "UnknownError", "AbortedError", "CancelledError"),
    *("UnavailableError", "DataLossError", "DeadlineExceededError", "MemoryError", "SystemError"),
}
_INTERNAL_WORDS = re.compile(r"\b(INTERNAL|RESOURCE_EXHAUSTED):|\b(CUDA_ERROR|CU[A-Z]+_STATUS)_")
_PREAMBLE = r"\s|in user code|Graph execution error|Detected at node|<stack"


def headline(message: str) -> str:
    """The line that says what went wrong, past any account of where it was raised."""
    lines = [line for line in message.splitlines() if line.strip()]
    wrapped = [line.partition(": ")[2] for line in lines if re.match(r"\s+\w+Error: ", line)]
    own = [line for line in lines if not re.match(_PREAMBLE, line)]
    return next(iter(wrapped[::-1] + own), "")


def is_internal(raised: Raised) -> bool:
    """Whether the runtime, a resource or a device failed, which says nothing of the call."""
    return bool(_INTERNAL.intersection(raised.types) or _INTERNAL_WORDS.search(raised.message))


def is_refusal(raised: Raised) -> bool:
    """A gradient or a kernel that is merely missing from a registry is no refusal."""
    if is_internal(raised):
        return False
    if _REFUSALS.intersection(raised.types):
        return True
    return raised.types[0] in _OBJECTIONS and bool(_DECLINING.search(raised.message))


def is_fault(raised: Raised) -> bool:
    """Whether it is no way of declining a call, so that no limit of the subject can explain it."""
    if is_internal(raised):
        return True
    has_the_words = _DECLINING.search(raised.message) or _LACKING.search(raised.message)
    return not (is_refusal(raised) or _REJECTIONS.intersection(raised.types) or has_the_words)
