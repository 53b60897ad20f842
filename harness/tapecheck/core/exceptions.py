"""Reading a subject's exception: what it says, and whether it is a refusal or a fault."""

import re
from typing import ClassVar

from tapecheck.script import ErrorKind, Raised

_DECLINING = re.compile(r"\b(not (yet |currently )?|only )(support|implemented)")
_LACKING = re.compile(r"(?<!'NoneType' object) has no attribute ")


class Errors:
    """A framework's part in reading its exceptions. This much is plain Python's."""

    device_errors: ClassVar = frozenset({"MemoryError", "SystemError"})
    refusals: ClassVar = frozenset({"NotImplementedError"})
    objections: ClassVar = frozenset({"ValueError"})
    """Refusals if their words say so. Python's own "does not support" is a TypeError, and a bug."""
    rejections: ClassVar = frozenset({"ValueError", "TypeError", "ImportError"})

    def read(self, types: tuple[str, ...], message: str) -> Raised:
        return Raised(types, message, self.kind(types, message), self.headline(message))

    def kind(self, types: tuple[str, ...], message: str) -> ErrorKind:
        """A gradient or a kernel that is merely missing from a registry is no refusal."""
        if self.device_errors.intersection(types):
            return "device"
        declines = _DECLINING.search(message)
        if self.refusals.intersection(types) or (declines and types[0] in self.objections):
            return "refusal"
        if declines or self.rejections.intersection(types) or _LACKING.search(message):
            return "rejection"
        return "fault"

    def headline(self, message: str) -> str:
        """The line that says what went wrong, past any account of where it was raised."""
        return next((line for line in message.splitlines() if line[:1].strip()), "")
