"""Keras passes on its back end's exceptions, with the name of the layer before their words."""

import re
from dataclasses import dataclass

from tapecheck.core.exceptions import Errors
from tapecheck.script import ErrorKind

_WRAPPING = re.compile(r"Exception encountered when calling .*|\x1b\[\d*m")


@dataclass
class KerasErrors(Errors):
    engine: Errors

    def kind(self, types: tuple[str, ...], message: str) -> ErrorKind:
        return self.engine.kind(types, message)

    def headline(self, message: str) -> str:
        return self.engine.headline(_WRAPPING.sub("", message))
