"""The fast paths: the same step compiled, on another device, or in another precision."""

import gc
import re
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from tapecheck.core.arrays import numpy_dtype
from tapecheck.core.errors import UsageError
from tapecheck.user.auditing.inspection import Inspection
from tapecheck.user.functions.base import Function, Results, Values
from tapecheck.user.numeric.judge import is_half

_COMPILERS = {"tf": ("function", "xla"), "jax": ("jit",)}
_PRECISIONS = {"float32": "float32", "mixed_float16": "float16", "mixed_bfloat16": "bfloat16"}


def require_paths(names: Collection[str], function: Function) -> None:
    offered = [*_COMPILERS[function.framework], *_PRECISIONS]
    for name in names:
        if name in _PRECISIONS and (name == "float32") != is_half(function.eps):
            other = "float32" if name != "float32" else "mixed_float16 or mixed_bfloat16"
            raise UsageError(f"paths names {name}, but the step is in such floats: use {other}.")
        if name not in offered and _device(name, function) is None:
            devices = ", ".join(_devices(function))
            raise UsageError(
                f"paths names {name!r}; use {', '.join(offered)} or a device: {devices}."
            )


def compare_path(inspection: Inspection, name: str) -> None:
    function = inspection.function
    make = _in_tensorflow if function.framework == "tf" else _in_jax
    narrower = 0 if name not in _PRECISIONS else -1 if name == "float32" else 1
    with ExitStack() as stack:
        is_keras = narrower and stack.enter_context(_policy(inspection, name))
        dtype = _PRECISIONS[name] if narrower and not is_keras else None
        inspection.compare(name, partial(make, inspection, name, dtype), narrower=narrower)


def _in_jax(inspection: Inspection, name: str, dtype: str | None) -> Callable[[Values], Results]:
    import jax

    function: Any = inspection.function
    device = _device(name, function)
    compiled = jax.jit(partial(function.derivative, [inspection.cotangents]))

    def run(values: Values) -> Results:
        return list(jax.device_get(compiled(*jax.device_put(_cast(values, dtype), device))))

    return run


def _in_tensorflow(
    inspection: Inspection, name: str, dtype: str | None
) -> Callable[[Values], Results]:
    from tapecheck.user.functions.compiled import CompiledStep

    function: Any = inspection.function
    if dtype and any(leaf.is_variable for leaf in function.leaves):
        raise NotImplementedError(
            "only Keras's layers, and tensors given as arguments, can be recast"
        )
    step = CompiledStep(
        function,
        _cast(inspection.values, dtype),
        inspection.cotangents,
        [value for _, value in inspection.draws],
        xla=name == "xla",
        device=_device(name, function),
    )
    return lambda values: step(_cast(values, dtype))


def _cast(values: Values, dtype: str | None) -> list[Any]:
    return [x.astype(numpy_dtype(dtype)) if dtype and x.dtype.kind != "c" else x for x in values]


@contextmanager
def _policy(inspection: Inspection, policy: str) -> Iterator[bool]:
    """Give it to the Keras layers that ran, and tell whether there are any.

    The last keeps its own, since Keras advises float32 for a model's output.
    """
    keras = sys.modules.get("keras")
    paths = [op.origin.layer for op in inspection.step.operations if op.origin.layer]
    names = {name for path in paths for name in path.split("/")}
    if policy != "float32" and len(set(paths)) > 1:
        names.discard(paths[-1].rpartition("/")[2])
    things = gc.get_objects() if keras and names else []
    layers = [x for x in things if keras and issubclass(type(x), keras.layers.Layer)]
    saved = [(x, x.dtype_policy) for x in layers if getattr(x, "name", None) in names]
    try:
        for layer, _ in saved:
            layer.dtype_policy = policy
        yield bool(saved)
    finally:
        for layer, own in saved:
            layer.dtype_policy = own


def _device(name: str, function: Function) -> Any:
    is_device = isinstance(name, str) and re.fullmatch(r"[a-z_]+(:\d+)?", name)
    return _devices(function).get(name if ":" in name else f"{name}:0") if is_device else None


def _devices(function: Function) -> dict[str, Any]:
    if function.framework == "tf":
        found = sys.modules["tensorflow"].config.list_logical_devices()
        return {x.name.lower().rpartition("device:")[2]: x.name for x in found}
    jax = sys.modules["jax"]
    return {f"{x.platform}:{x.id}": x for x in (*jax.devices("cpu"), *jax.devices())}
