"""The user's own PyTorch code."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from tapecheck.core.arrays import Array
from tapecheck.frameworks.torch.live.compiled import fast_path, handed
from tapecheck.frameworks.torch.live.function import TorchFunction
from tapecheck.frameworks.torch.live.listening import name_of
from tapecheck.frameworks.torch.live.protection import TorchProtection
from tapecheck.frameworks.torch.live.recording import escapes_of, record
from tapecheck.frameworks.torch.live.tensors import array_of, tensor_of, tensors_in
from tapecheck.frameworks.torch.spellings import HELPERS, SPELLINGS
from tapecheck.live.guard import Guard
from tapecheck.live.seam import Function, Live, Lost, RecordOrder
from tapecheck.live.step import RecordedStep
from tapecheck.numeric.floats import Results, Values
from tapecheck.ops.table import OPS

_PRELUDE = """
import torch


def given(name, wide=lambda dtype: dtype, value=None):
    dtype = wide(getattr(torch, DTYPES[name]))
    return torch.tensor(DATA[name] if value is None else value).to(dtype)


def wider(dtype):
    is_float = dtype.is_floating_point or dtype.is_complex
    return torch.promote_types(dtype, getattr(torch, FLOATS)) if is_float else dtype


def picked(places, *steps):
    results = steps[-1] if isinstance(steps[-1], (list, tuple)) else [steps[-1]]
    return [results[k] for k in places]


def pull_back(x, cotangents):
    outputs = forward(x.requires_grad_())
    (gradient,) = torch.autograd.grad(outputs, x, cotangents, materialize_grads=True)
    return gradient.to(wider(x.dtype)).numpy(force=True)
"""
_LEFT = "Its path leaves PyTorch here, for Python or NumPy, so `.grad` stays None."


class TorchLive(Live):
    name, version = "torch", str(torch.__version__).partition("+")[0]
    libraries = ("torch",)
    model_classes = (
        "torch.nn.modules.",
        "torch.optim.",
        "torch.amp.",
        "torch.cuda.amp.",
        "accelerate.",
    )
    compilers = ("compile",)
    prelude = _PRELUDE

    def owns(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor)

    def function(self, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]) -> Function:
        return TorchFunction(self, guard, fn, args)

    def protect(self, guard: Guard) -> None:
        guard.kept[TorchProtection] = TorchProtection(guard)

    def array_of(self, value: Any) -> Any:
        return array_of(value).copy()

    def record(self, function: Any, order: RecordOrder) -> RecordedStep:
        return record(function, order)

    def fast_path(
        self, function: Any, step: RecordedStep, mode: str, device: Any
    ) -> Callable[[Values], Results]:
        return fast_path(function, step, mode)

    def handed(self, function: Any, step: RecordedStep) -> tuple[list[Results], list[Array]]:
        return handed(function)

    @contextmanager
    def recast(self, function: Function, paths: Sequence[str], policy: str) -> Iterator[bool]:
        """Its fast path is under `autocast`, and the weights stay as they are."""
        yield isinstance(function, TorchFunction)

    def explain_none(self, function: Any, chosen: Sequence[int]) -> dict[int, Lost]:
        fix = "Keep it a tensor: use torch.stack, not torch.tensor, and no item() or numpy()."
        return {i: (_LEFT, fix, at) for i, at in escapes_of(function).items() if i in chosen}

    def ops_of(self, spelled: str, operands: Mapping[str, Array]) -> set[str]:
        scope = {"torch": torch, "np": np, "F": torch.nn.functional}
        exec("\n".join(HELPERS.values()), scope)
        tensors = {name: tensor_of(x).clone().requires_grad_() for name, x in operands.items()}
        with torch.random.fork_rng([]), (heard := _Names()):
            eval(spelled, scope | tensors)
        return heard.names

    def names_of(self, op: str) -> set[str]:
        """A shared row is named after TensorFlow's function."""
        spelling = SPELLINGS.get(op)
        text = spelling(OPS[op].calls[0].args) if callable(spelling) else spelling
        called = re.search(r"\b(?:torch|F)[\w.]*\.(\w+)\(", text or "")
        return {called[1]} if called else super().names_of(op.removesuffix(".options"))


class _Names(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if any(y.requires_grad for y in tensors_in(result)):
            self.names.add(name_of(func))
        return result


LIVE = TorchLive()
