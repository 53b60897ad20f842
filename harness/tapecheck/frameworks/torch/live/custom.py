"""Hearing each `autograd.Function`, which is no op to PyTorch's modes.

Its `apply` may be written in C, and bound to a name long before the step. But it always asks the
class for `_backward_cls`, turns gradients off, and then asks it for `forward`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.autograd.function import BackwardCFunction, FunctionMeta

from tapecheck.frameworks.torch.live.tensors import tensors_in


class Application(NamedTuple):
    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    forward: Callable[[], Any]
    """It gives the very tensors that `apply` will, though they require no gradient yet."""


@contextmanager
def hearing_functions(hear: Callable[[Application], Any]) -> Iterator[None]:
    """`hear` runs with gradients on or off as `apply` found them, and returns the results."""
    begun: dict[type, bool] = {}

    def attribute(function: type, name: str) -> Any:
        value = type.__getattribute__(function, name)
        if name == "_backward_cls" and torch._C._is_torch_function_mode_enabled():
            begun[function] = torch.is_grad_enabled()
        elif name == "forward" and function in begun:
            return partial(heard, function, value, begun.pop(function))
        return value

    def heard(function: type, forward: Any, is_on: bool, /, *args: Any, **kwargs: Any) -> Any:
        given = args[1:] if args and isinstance(args[0], BackwardCFunction) else args
        with torch.set_grad_enabled(is_on):
            return hear(Application(function, given, kwargs, partial(_run, forward, args, kwargs)))

    try:
        FunctionMeta.__getattribute__ = attribute
        yield
    finally:
        del FunctionMeta.__getattribute__


def _run(forward: Any, args: Any, kwargs: Any) -> Any:
    """An input that comes back untouched becomes a view of itself, as `apply` would make it."""
    with torch._C.DisableTorchFunction():
        versions = {id(x): x._version for x in tensors_in((args, kwargs)) if x.requires_grad}

    def own(y: Any) -> Any:
        return y.view_as(y) if id(y) in versions and y._version == versions[id(y)] else y

    with torch.no_grad():
        result = forward(*args, **kwargs)
        return tuple(map(own, result)) if type(result) is tuple else own(result)
