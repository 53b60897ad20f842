"""The errors of XLA and of the GPU libraries under it, which several frameworks pass on."""

import re

from tapecheck.core.exceptions import Errors
from tapecheck.script import ErrorKind

# One class of exception carries them all, so only the words tell them apart. A failed precondition
# is as often the caller's doing, and counts only where a library would not start.
_DEVICE = re.compile(
    r"\b(INTERNAL|RESOURCE_EXHAUSTED|UNKNOWN):|\b(CUDA_ERROR|CU[A-Z]+_STATUS)_"
    r"|DNN library initialization failed|\bcu(?i:solver|blas|sparse) internal error"
    r"|No algorithm worked!"
)
_REFUSAL = re.compile(r"\bUNIMPLEMENTED:")


class XlaErrors(Errors):
    def kind(self, types: tuple[str, ...], message: str) -> ErrorKind:
        by_class = super().kind(types, message)
        if by_class == "device" or _DEVICE.search(message):
            return "device"
        return "refusal" if _REFUSAL.search(message) else by_class
