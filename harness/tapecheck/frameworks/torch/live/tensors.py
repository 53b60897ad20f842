"""Between PyTorch's tensors and NumPy's arrays, which on a CPU share their memory."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import torch

from tapecheck.core.arrays import Array

_WIDER = {
    "float32": {torch.float16: torch.float32, torch.bfloat16: torch.float32},
    "float64": {
        **dict.fromkeys((torch.float16, torch.bfloat16, torch.float32), torch.float64),
        torch.complex64: torch.complex128,
    },
}
_CASTS = {
    torch.Tensor.half: "float16",
    torch.Tensor.bfloat16: "bfloat16",
    torch.Tensor.float: "float32",
}


def is_differentiable(value: Any) -> bool:
    return torch.is_tensor(value) and bool(value.is_floating_point() or value.is_complex())


def tensors_in(nest: Any) -> list[Any]:
    """Of the arguments or the results of an op."""
    if isinstance(nest, torch.Tensor):
        return [nest]
    if isinstance(nest, dict):
        nest = [*nest.values()]
    return [x for part in nest for x in tensors_in(part)] if isinstance(nest, list | tuple) else []


def mapped(change: Callable[[Any], Any], nest: Any) -> Any:
    if isinstance(nest, dict):
        return {key: mapped(change, part) for key, part in nest.items()}
    if isinstance(nest, list | tuple) and not isinstance(nest, torch.Size):
        return (list if isinstance(nest, list) else tuple)(mapped(change, part) for part in nest)
    return change(nest)


def array_of(tensor: Any) -> Array:
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        tensor = tensor.detach().to_dense()
        if tensor.dtype is torch.bfloat16:
            return np.asarray(tensor.cpu().view(torch.int16).numpy().view(ml_dtypes.bfloat16))
        return np.asarray(tensor.numpy(force=True))


def tensor_of(value: Any, device: Any = None) -> Any:
    array = np.asarray(value)
    if not array.flags.writeable or min(array.strides, default=0) < 0:
        array = array.copy()
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16).to(device)
    return torch.from_numpy(array).to(device)


def storage_of(tensor: Any) -> int:
    """The same for all the views of one memory. A tensor that has none is its own."""
    is_plain = tensor.layout is torch.strided and torch._C._has_storage(tensor)
    return int(tensor.untyped_storage()._cdata if is_plain else id(tensor))


def widened(func: Any, args: Any, kwargs: Any, floats: str) -> tuple[Any, Any, Any]:
    """The call with each narrower dtype that it names replaced."""
    if func in _CASTS:
        func, args, kwargs = torch.Tensor.to, (args[0], getattr(torch, _CASTS[func])), {}

    def wider(value: Any) -> Any:
        return _WIDER[floats].get(value, value) if isinstance(value, torch.dtype) else value

    return func, [*map(wider, args)], {key: wider(value) for key, value in kwargs.items()}


def as_double(value: Any) -> Any:
    is_narrow = torch.is_tensor(value) and value.dtype in _WIDER["float64"]
    return value.to(_WIDER["float64"][value.dtype]) if is_narrow else value
