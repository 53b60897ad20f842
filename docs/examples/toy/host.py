"""The toy inside the subject's process."""

from typing import Any

import numpy as np

from tapecheck.subject.host.library import Library


class Toy(Library):
    def tensor(self, array: Any) -> Any:
        """A dtype that does not come back from here is unsupported."""
        return array if array.dtype == np.float64 else array.real.astype(np.float32)


def load(name: str, device: str) -> Library:
    return Toy("toy", np, device)
