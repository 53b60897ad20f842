"""The ops of a run, as the user's code calls them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch.utils.checkpoint import CheckpointFunction

from tapecheck.frameworks.torch.live.aliases import Aliases, overlay
from tapecheck.frameworks.torch.live.calls import TorchCall, autocast_now
from tapecheck.frameworks.torch.live.custom import Application
from tapecheck.frameworks.torch.live.function import TorchFunction
from tapecheck.frameworks.torch.live.listening import Listener, add_to, name_of
from tapecheck.frameworks.torch.live.protection import Draws
from tapecheck.frameworks.torch.live.tensors import mapped, storage_of, tensor_of, tensors_in
from tapecheck.live.composite import CUSTOM, Composite
from tapecheck.live.places import Origin
from tapecheck.live.step import Operation, Role, Slot

_ESCAPES = frozenset(["item", "float", "tolist", "numpy", "array", "tensor", "new_tensor"])
_NO_OPS = frozenset(["requires_grad", "grad", "register_hook", "retain_grad", "set", "deepcopy"])
_SAMPLERS = ("gamma", "dirichlet")
# Their results have the shape of a tensor, and nothing of its numbers.
_LIKE = ("_like", "new_")


class OpRecorder(Listener):
    def __init__(self, function: TorchFunction, last: int | None) -> None:
        super().__init__(function.protection, last)
        self.function, self.aliases = function, Aliases()
        self.operations: list[Operation] = []
        self.calls: dict[Operation, TorchCall] = {}
        """The call behind each custom gradient."""
        self.escapes: list[tuple[Slot, Origin, int]] = []
        """Each value that left for Python, where, and after how many ops."""
        self.unseen: set[Operation] = set()
        self.arrived: dict[Slot, Any] = {}
        """The gradients of the backward pass that is running."""
        self.watched: set[Slot] = set()
        self._written: list[Any] = []
        self._draws: Draws | None = None
        self._is_sampled = False
        self._is_checkpointed = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        protection = self.protection
        usual = protection.before_writing, protection.before_drawing
        protection.before_writing, protection.before_drawing = self._on_write, self._on_draw
        try:
            with super().listening():
                yield
        finally:
            protection.before_writing, protection.before_drawing = usual
            for key in [*self.aliases.writes]:  # The guard is about to put these back.
                self.aliases.part_with(key)

    def slot(self, tensor: Any) -> Slot:
        aliases = self.aliases
        if id(tensor) not in aliases.held:
            return self._stranger(tensor)
        slot = aliases.held[id(tensor)].slot
        for write in aliases.missed(tensor):
            if tensor.is_leaf and tensor.requires_grad:
                return self._passed_on(tensor, slot)
            if write.tensor.dtype is not tensor.dtype:
                return self._stranger(tensor)
            if func := overlay(tensor, write.tensor):
                inputs, old = [slot, write.slot], tensor_of(slot.value)
                value = func(old.to(tensor.device), tensor_of(write.slot.value, tensor.device))
                slot = aliases.new(value)
                self._add(func, inputs, [slot], tensor.device)
        aliases.bind(tensor, slot)
        return slot

    def called(self, func: Any, args: Any, kwargs: Any) -> Any:
        return self._record(name_of(func), func, args, kwargs)[0]

    def applied(self, application: Application) -> Any:
        function, args, kwargs, forward = application
        if function is CheckpointFunction:
            return self._checkpointed(forward, args)
        with torch._C.DisableTorchFunction():
            result, call = self._record(function.__name__, function.apply, args, kwargs, forward)
        is_ours = function.__module__.startswith("torch.")
        if call and call.role == "plain":
            call.is_users, (*others, _) = True, self.operations
            whole = Composite(
                name=call.name if is_ours else CUSTOM + call.name,
                inputs=call.inputs,
                outputs=call.outputs,
                origin=call.origin,
                body=[call],
                results=call.outputs,
                backward=call.pull,
                call_again=call.run,
            )
            self.operations[len(others)], self.calls[whole] = whole, call
        return result

    def _record(
        self, name: str, func: Any, args: Any, kwargs: Any, forward: Callable[[], Any] | None = None
    ) -> tuple[Any, TorchCall | None]:
        """Where `func` is running already, `forward` gives its results."""
        if name in _NO_OPS:
            return func(*args, **kwargs), None
        given = tensors_in((args, kwargs))
        slots = {id(x): self.slot(x) for x in given}
        is_live = any(x.requires_grad for x in given)
        self._written, self._draws, self._is_sampled = [], None, False
        result = forward() if forward else func(*args, **kwargs)
        torch.clear_autocast_cache()  # Or the uses of one weight would be summed in half precision.
        changed = {storage_of(x) for x in self._written}
        written = [x for x in {id(x): x for x in given}.values() if storage_of(x) in changed]
        if len({*map(storage_of, written)}) < len(written):  # The others are views that it reads.
            written = written[:1]
        results, origin = tensors_in(result), None
        kept = [k for k, y in enumerate(results) if id(y) not in slots]
        if is_escape := name in _ESCAPES and func is not torch.Tensor.float:
            origin = self.function.modules.origin()
            self.escapes += [(x, origin, len(self.operations)) for x in slots.values()]
        if not torch.is_grad_enabled() and not self._is_checkpointed:
            for weight in (x for x in written if x.requires_grad):
                self._passed_on(weight, slots[id(weight)], is_written=True)
            written = [x for x in written if not x.requires_grad]
        if not (kept or written):
            return result, None
        outputs = [*(results[k] for k in kept), *written]
        is_cut = is_live and not (
            torch.is_grad_enabled() if forward else any(y.requires_grad for y in outputs)
        )
        has_floats = any(x.dtype is not None for x in slots.values())
        role: Role = "estimator" if self._is_sampled else "plain"
        if self._draws and not has_floats:
            role = "draw"
        elif name in ("detach", "data") or (is_cut and self._stops(outputs)):
            role = "stop"
        if is_escape or any(word in name for word in _LIKE):
            slots, role = {}, "draw" if self._draws else "opaque"
        call = TorchCall(
            name=name,
            inputs=[*dict.fromkeys(slots.values())],
            outputs=[
                *(self.aliases.new(results[k]) for k in kept),
                *map(self.aliases.wrote, written),
            ],
            origin=origin or self.function.modules.origin(),
            role=role,
            func=func,
            arguments=mapped(
                lambda x: slots.get(id(x)) if torch.is_tensor(x) else x, (args, kwargs)
            ),
            devices={slots[id(x)]: x.device for x in given if slots},
            written=[slots[id(x)] for x in written if slots],
            kept=kept,
            autocast=autocast_now(),
            draws=self._draws,
        )
        if slots or role == "draw":
            self.operations.append(_as_documented(call))
        self._watch(outputs, call.outputs)
        return result, call

    def _stops(self, outputs: Sequence[Any]) -> bool:
        is_meant = not torch.is_grad_enabled() and not self._is_checkpointed
        return is_meant and any(y.is_floating_point() for y in outputs)

    def _watch(self, tensors: Sequence[Any], slots: Sequence[Slot]) -> None:
        for tensor, slot in zip(tensors, slots, strict=True):
            if tensor.grad_fn is not None:
                self.watched.add(slot)
                # On its node, so that it hears the gradient as the user's own hooks leave it.
                hook = partial(_hear, self.arrived, slot, tensor.output_nr)
                tensor.grad_fn.register_prehook(hook)

    def _checkpointed(self, forward: Callable[[], Any], args: Any) -> Any:
        """Its ops run with no gradient now, and with one in the backward pass."""
        first, was = len(self.operations), self._is_checkpointed
        self._is_checkpointed = was or torch.is_grad_enabled()
        try:
            result = forward()
        finally:
            self._is_checkpointed = was
        with torch._C.DisableTorchFunction():
            is_live = torch.is_grad_enabled() and any(x.requires_grad for x in tensors_in(args))
            if not was and not is_live:
                self.unseen.update(self.operations[first:])
        return result

    def _stranger(self, tensor: Any) -> Slot:
        """It was made before the step, or where we do not hear, as in TorchScript."""
        known = (
            {x.tensor.grad_fn: x.slot for x in self.aliases.held.values()} if tensor.grad_fn else {}
        )
        nodes, inputs, waiting = set(), list[Slot](), [tensor.grad_fn]
        while waiting:
            if (node := waiting.pop()) is None or node in nodes:
                continue
            nodes.add(node)
            if node in known:
                inputs.append(known[node])
            elif hasattr(node, "variable"):
                inputs.append(self.slot(node.variable))
            else:
                waiting += [earlier for earlier, _ in node.next_functions]
        slot = self.aliases.new(tensor)
        if inputs:
            self._add(None, inputs, [slot], tensor.device, "opaque").name = tensor.grad_fn.name()
        return slot

    def _passed_on(self, tensor: Any, old: Slot, *, is_written: bool = False) -> Slot:
        """It was changed with no gradient, as by an optimiser. Its gradient is the old value's."""
        new = self.aliases.wrote(tensor) if is_written else self.aliases.new(tensor)

        def changed_in_place(x: Any) -> Any:
            return x + (tensor_of(new.value, x.device) - tensor_of(old.value, x.device))

        self._add(changed_in_place, [old], [new], tensor.device, "wire")
        return new

    def _add(
        self, func: Any, inputs: list[Slot], outputs: list[Slot], device: Any, role: Role = "plain"
    ) -> TorchCall:
        """An op of our own."""
        call = TorchCall(
            name=getattr(func, "__name__", ""),
            inputs=[*dict.fromkeys(inputs)],
            outputs=outputs,
            origin=self.function.modules.origin(),
            role=role,
            func=func,
            arguments=(inputs, {}),
            devices=dict.fromkeys(inputs, device),
            kept=range(len(outputs)),
        )
        self.operations.append(call)
        return call

    def _on_write(self, tensor: Any) -> None:
        self._written.append(tensor)
        slots = self.aliases.part_with(storage_of(tensor))
        if len(slots) > 1 or tensor._is_view():  # PyTorch then joins their paths anew.
            self.watched.difference_update(slots)

    def _on_draw(self, func: Any, generators: list[Any]) -> None:
        self._draws = self._draws or Draws.now(*generators)
        self._is_sampled |= any(word in str(func) for word in _SAMPLERS)


def _hear(arrived: dict[Slot, Any], slot: Slot, position: int, gradients: Sequence[Any]) -> None:
    add_to(arrived, slot, gradients[position])


def _as_documented(call: TorchCall) -> TorchCall:
    """The row of an embedding's padding is meant to be a constant."""
    if call.name == "embedding" and (row := call.arguments[1].get("padding_idx")) is not None:
        usual = call.func
        table = call.arguments[0][1]

        def embedding(ids: Any, weight: Any, **options: Any) -> Any:
            fixed = tensor_of(table.value[row], weight.device).to(weight.dtype)
            return torch.where(
                (ids == row % len(weight))[..., None], fixed, usual(ids, weight, **options)
            )

        call.func = embedding
    return call
