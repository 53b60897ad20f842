"""Hearing each function that the user's code calls, and each gradient that it takes."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from tapecheck.frameworks.torch.live.custom import Application, hearing_functions
from tapecheck.frameworks.torch.live.protection import TorchProtection
from tapecheck.frameworks.torch.live.tensors import is_differentiable, tensors_in
from tapecheck.live.seam import Enough

_BACKWARD = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)
_LOOKS = frozenset(
    ["data", "grad", "set", "requires_grad", "shape", "size", "numel", "device", "dtype"]
)


@dataclass
class Backward:
    """A backward pass that the user's code asks for."""

    targets: Sequence[Any]
    seeds: Sequence[Any]
    sources: Sequence[Any] | None
    """None for every leaf."""
    is_recorded: bool
    """With `create_graph`, so that it can be part of a loss."""
    run: Callable[[], Any]
    gradients: dict[int, Any] = field(default_factory=dict)


class Listener(TorchFunctionMode):  # type: ignore[misc]
    """It learns which weights and floats a run uses. A subclass may change how ops are run."""

    def __init__(self, protection: TorchProtection, last: int | None = None) -> None:
        """With `last`, the run ends once it has taken so many gradients."""
        super().__init__()
        self.protection, self._last = protection, last
        self.weights: dict[int, Any] = {}
        self.dtypes: set[Any] = set()
        self.asked: list[Backward] = []
        self._inside = 0
        """How many `autograd.Function`s are running, in which gradients are off."""
        self.is_transformed = False
        """Whether `torch.func` wrapped some tensors, which hides their numbers."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch._C._are_functorch_transforms_active():
            self.is_transformed = True
            return func(*args, **kwargs)
        for tensor in tensors_in((args, kwargs)):
            if tensor.requires_grad and tensor.is_leaf and self.protection.is_lasting(tensor):
                self.protection.keep(tensor)
                if self._inside or (torch.is_grad_enabled() and name_of(func) not in _LOOKS):
                    self.weights[id(tensor)] = tensor
        if func not in _BACKWARD:
            return self.called(func, args, kwargs)
        self.asked.append(backward := _read(func, args, kwargs))
        result = self.differentiated(backward)
        if len(self.asked) == self._last:
            raise Enough
        return result

    def called(self, func: Any, args: Any, kwargs: Any) -> Any:
        result = func(*args, **kwargs)
        self.dtypes.update(y.dtype for y in tensors_in(result) if is_differentiable(y))
        return result

    def differentiated(self, backward: Backward) -> Any:
        with summing(self.weights.values(), backward.gradients):
            return backward.run()

    def applied(self, application: Application) -> Any:
        self._inside += 1
        try:
            return application.forward()
        finally:
            self._inside -= 1

    @contextmanager
    def listening(self) -> Iterator[None]:
        with hearing_functions(self.applied), self:
            yield


@contextmanager
def summing(tensors: Any, sums: dict[int, Any]) -> Iterator[None]:
    """Keeps what comes back to each tensor, by its id, before that is added to any `.grad`."""
    with ExitStack() as hooks:
        for tensor in (x for x in tensors if x.requires_grad):
            hooks.enter_context(tensor.register_hook(partial(add_to, sums, id(tensor))))
        yield


def add_to(sums: dict[Any, Any], key: Any, gradient: Any) -> None:
    if gradient is not None:
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            own = gradient.detach().to_dense().clone()
            sums[key] = own.add_(sums[key]) if key in sums else own


def _read(func: Any, args: Any, kwargs: Any) -> Backward:
    """It keeps the graph: a part of that may be older than the step, and be needed after it."""
    given = inspect.signature(func).bind(*args, **kwargs).arguments
    targets = tensors_in(next(iter(given.values())))
    seeds = next(
        (given[x] for x in ("gradient", "grad_tensors", "grad_outputs") if x in given), None
    )
    seeds = [*seeds] if isinstance(seeds, list | tuple) else [seeds] * len(targets)
    sources = None if given.get("inputs") is None else tensors_in(given["inputs"])
    first, *_ = given
    call = partial(func, given.pop(first), **given | {"retain_graph": True})
    return Backward(targets, seeds, sources, bool(given.get("create_graph")), call)


def name_of(func: Any) -> str:
    """`__add__`, `add_` and `torch.add` are one op to a reader, and `.T` is one too."""
    name = getattr(func, "__name__", type(func).__name__)
    name = getattr(func.__self__, "__name__", name) if name == "__get__" else name
    return str(name.strip("_"))
