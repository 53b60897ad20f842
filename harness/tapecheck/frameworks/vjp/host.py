"""A library with a `vjp`, inside the subject's process."""

from __future__ import annotations

from typing import Any

import numpy as np

from tapecheck.subject.host.library import CannotStart, Library, own_object

_PARTS = ("numpy", "vjp", "dtypes")


def load(name: str, device: str) -> Library:
    root = own_object(name)
    if missing := [part for part in _PARTS if not hasattr(root, part)]:
        raise CannotStart(f"it has no `{'` and no `'.join(missing)}`, which mode=vjp needs")
    if any("complex" in str(dtype) for dtype in root.dtypes) and not hasattr(root, "conjugates"):
        raise CannotStart("it has complex dtypes, so it must say whether its vjp `conjugates`")
    return VjpLibrary("lib", root, device)


class VjpLibrary(Library):
    def offers(self, dtype: str) -> bool:
        return dtype in map(str, self.root.dtypes)

    def tensor(self, array: Any) -> Any:
        return self.root.numpy.array(array)

    def array(self, value: Any) -> Any:
        return np.asarray(value.numpy()) if hasattr(value, "numpy") else super().array(value)
