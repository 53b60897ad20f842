"""The fast paths: the same step compiled, on another device, or in another precision."""

import re
from collections.abc import Callable, Collection
from contextlib import ExitStack
from typing import Any

from tapecheck.core.arrays import numpy_dtype
from tapecheck.core.errors import UsageError
from tapecheck.frameworks.registry import lives
from tapecheck.live.seam import Function
from tapecheck.numeric.floats import Results, Values
from tapecheck.numeric.tolerances import is_half
from tapecheck.steps.inspection import Inspection

_PRECISIONS = {"float32": "float32", "mixed_float16": "float16", "mixed_bfloat16": "bfloat16"}


def require_paths(names: Collection[str], function: Function) -> None:
    offered = [*function.live.compilers, *_PRECISIONS]
    for name in names:
        if name in _PRECISIONS and (name == "float32") != is_half(function.eps):
            other = "float32" if name != "float32" else "mixed_float16 or mixed_bfloat16"
            raise UsageError(f"paths names {name}, but the step is in such floats: use {other}.")
        if name not in offered and _device(name, function) is None:
            devices = ", ".join(function.live.devices())
            raise UsageError(
                f"paths names {name!r}; use {', '.join(offered)} or a device: {devices}."
            )


def compare_path(inspection: Inspection, name: str) -> None:
    function, step = inspection.function, inspection.step
    narrower = 0 if name not in _PRECISIONS else -1 if name == "float32" else 1
    layers = [op.origin.layer for op in step.operations if op.origin.layer]

    def make() -> Callable[[Values], Results]:
        recasts = (x.recast(function, layers, name) for x in lives() if narrower and layers)
        has_layers = any([*map(stack.enter_context, recasts)])
        dtype = _PRECISIONS[name] if narrower and not has_layers else None
        run = function.live.fast_path(function, step, name, _device(name, function))
        return lambda values: run(_cast(values, dtype))

    with ExitStack() as stack:
        function.guard.rewind()
        inspection.compare(name, make, narrower=narrower)


def _cast(values: Values, dtype: str | None) -> list[Any]:
    return [x.astype(numpy_dtype(dtype)) if dtype and x.dtype.kind != "c" else x for x in values]


def _device(name: str, function: Function) -> Any:
    is_device = re.fullmatch(r"[a-z_]+(:\d+)?", name)
    return function.live.devices().get(name if ":" in name else f"{name}:0") if is_device else None
