"""PyTorch's exceptions. Nearly all are a `RuntimeError`, so only the words tell them apart."""

import re

from tapecheck.core.exceptions import Errors
from tapecheck.script import ErrorKind

_DEVICE = re.compile(
    r"\bCUDA (error|out of memory)|\bCU[A-Z]+_STATUS_|\bcuDNN error|can't allocate memory"
)
# Its own checks of itself, and what its compilers raise when they break down.
_BROKEN = re.compile("INTERNAL ASSERT FAILED|modified by an inplace operation")
_COMPILERS = {"InductorError", "BackendCompilerFailed", "InternalTorchDynamoError"}
_REFUSAL = re.compile(
    r"(not|n't) (yet |currently )?(implemented|support)|only supports|is not differentiable"
    r"|Batching rule not implemented|requires .* to be real|Expected all (in|out)puts to be real"
    r"|can be implicitly created only|cannot have requires_grad|is unsupported"
    r"|Expected reduction dim|the input matrix is singular"
)
_REFUSALS = {"NotImplementedError", "Unsupported", "UncapturedHigherOrderOpError"}


class TorchErrors(Errors):
    def kind(self, types: tuple[str, ...], message: str) -> ErrorKind:
        if _DEVICE.search(message) or self.device_errors.intersection(types):
            return "device"
        if _REFUSALS.intersection(types) or _REFUSAL.search(message):
            return "refusal"
        if _BROKEN.search(message) or _COMPILERS.intersection(types):
            return "fault"
        is_a_check = "RuntimeError" in types or "IndexError" in types
        return "rejection" if is_a_check else super().kind(types, message)
