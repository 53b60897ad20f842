"""One call of a function of PyTorch's, which can be run again at other values."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.overrides import resolve_name

from tapecheck.core.arrays import Array
from tapecheck.frameworks.torch.live.protection import Draws
from tapecheck.frameworks.torch.live.tensors import array_of, mapped, tensor_of, tensors_in, widened
from tapecheck.live.step import COMPILER, Floats, Linearity, Operation, Slot, in_floats
from tapecheck.numeric.floats import Results

_PRODUCTS = frozenset(["matmul", "bmm", "mm", "einsum", "mul", "dropout"])
_MOVES = frozenset(
    """view reshape flatten transpose permute contiguous unsqueeze squeeze expand getitem cat stack
    clone t T mT to sum mean neg repeat embedding avg_pool2d adaptive_avg_pool2d""".split()  # noqa: SIM905
)
_BIASES = {"addmm": 0, **dict.fromkeys(["linear", "conv1d", "conv2d", "conv_transpose2d"], 2)}
"""For a product with a bias, which of its operands that is."""


def autocast_now() -> dict[str, Any]:
    kinds = (kind for kind in ("cpu", "cuda") if torch.is_autocast_enabled(kind))
    return {kind: torch.get_autocast_dtype(kind) for kind in kinds}


@dataclass(eq=False, kw_only=True)
class TorchCall(Operation):
    func: Any
    arguments: Any
    """The positional and the named, with a slot in place of each tensor."""
    devices: Mapping[Slot, Any]
    written: Sequence[Slot] = ()
    """The inputs that it changes in place. Their new values are its last outputs."""
    kept: Sequence[int] = ()
    """Which of the tensors that it returns are its first outputs."""
    autocast: Mapping[str, Any] = field(default_factory=dict)
    draws: Draws | None = None
    is_users: bool = False
    """Whether it runs code of the user's, which may write anywhere."""

    def applied(self, tensors: Mapping[Slot, Any], floats: Floats | None) -> list[Any]:
        """The outputs, given a tensor for each input. With no `floats`, as it was recorded."""
        own = {x: y.clone() if x in self.written else y for x, y in tensors.items()}
        func, (args, kwargs) = self.func, mapped(lambda x: _filled(x, own), self.arguments)
        if floats:
            func, args, kwargs = widened(func, args, kwargs, floats)
        with self._as_it_ran({} if floats else self.autocast):
            if COMPILER.get():
                func = torch.compile(lambda *args, **kwargs: self.func(*args, **kwargs))
            results = tensors_in(func(*args, **kwargs))
        return [*(results[k] for k in self.kept), *(own[x] for x in self.written)]

    def run(self, moved: Mapping[Slot, Array], floats: Floats) -> Sequence[Any]:
        with self._unheard():
            return [*map(array_of, self.applied(self._tensors(moved, floats), floats))]

    def pull(
        self,
        cotangents: Results,
        wanted: Collection[Slot],
        moved: Mapping[Slot, Array] | None = None,
        floats: Floats | None = None,
    ) -> Mapping[Slot, Array]:
        with self._unheard():
            tensors = self._tensors(moved or {}, floats)
            sources = {x: tensors[x].requires_grad_() for x in wanted if x in tensors}
            pairs = zip(self.applied(tensors, floats), cotangents, strict=True)
            seeded = [(y, g) for y, g in pairs if g is not None and y.requires_grad]
            if not (seeded and sources):
                return {}
            # The user's backward pass may write to its cotangent.
            seeds = [tensor_of(g, y.device).to(y.dtype, copy=self.is_users) for y, g in seeded]
            targets = [y for y, _ in seeded]
            found = torch.autograd.grad(targets, [*sources.values()], seeds, allow_unused=True)
        return {x: array_of(g) for x, g in zip(sources, found, strict=True) if g is not None}

    @property
    def linear(self) -> Linearity | None:
        if self.is_users or len(self.outputs) > 1 or (self.draws and self.name != "dropout"):
            return None
        if self.name in _PRODUCTS or self.name in _BIASES:
            return "in each"
        return "in all at once" if self.name in _MOVES or self.name == "add" else None

    @property
    def addends(self) -> Collection[Slot]:
        return self.inputs[_BIASES[self.name] :][:1] if self.name in _BIASES else super().addends

    def spelled(self, names: Sequence[str]) -> str:
        if self.is_users or self.draws or self.autocast or not (path := resolve_name(self.func)):
            raise NotImplementedError
        texts = dict(zip(self.inputs, names, strict=True))
        copies = "".join(f"(own{k} := {texts[x]}.clone()), " for k, x in enumerate(self.written))
        texts |= {x: f"own{k}" for k, x in enumerate(self.written)}

        def text(value: Any) -> str:
            if isinstance(value, Slot):
                return texts[value]
            if isinstance(value, list | tuple):
                inside = "".join(f"{text(x)}, " for x in value)
                return f"[{inside}]" if isinstance(value, list) else f"({inside})"
            if isinstance(value, torch.dtype):
                return f"wide({value})"
            if not isinstance(value, int | float | str | slice | type(None) | type(...)):
                raise NotImplementedError
            return repr(value)

        args, kwargs = self.arguments
        given = ", ".join([*map(text, args), *(f"{k}={text(x)}" for k, x in kwargs.items())])
        written = "".join(f", own{k}" for k in range(len(self.written)))
        return f"[*picked({[*self.kept]}, {copies}{path}({given})){written}]"

    def _tensors(self, moved: Mapping[Slot, Array], floats: Floats | None) -> dict[Slot, Any]:
        def value(slot: Slot) -> Array:
            array = np.asarray(moved.get(slot, slot.value))
            return in_floats(array, floats) if floats and slot.dtype is not None else array

        return {slot: tensor_of(value(slot), self.devices[slot]) for slot in self.inputs}

    @contextmanager
    def _unheard(self) -> Iterator[None]:
        """A plain op writes only to our copies, so the guard need not listen."""
        with ExitStack() as settings:
            if not (self.is_users or COMPILER.get()):
                settings.enter_context(torch._C._DisableTorchDispatch())
            yield

    @contextmanager
    def _as_it_ran(self, autocast: Mapping[str, Any]) -> Iterator[None]:
        with ExitStack() as settings:
            for kind, dtype in autocast.items():
                settings.enter_context(torch.autocast(kind, dtype, cache_enabled=False))
            if self.role == "stop":
                settings.enter_context(torch.no_grad())
            if self.draws:
                self.draws.restore()
            yield


def _filled(value: Any, tensors: Mapping[Slot, Any]) -> Any:
    return tensors[value] if isinstance(value, Slot) else value
