"""Keeping PyTorch's state safe. Memory is copied just before an op first writes to it."""

import copy
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tapecheck.core.errors import UsageError
from tapecheck.frameworks.torch.live.tensors import storage_of, tensors_in
from tapecheck.live.guard import Guard
from tapecheck.live.holders import walk

# Batch normalisation writes these, though its schema does not say so.
_STATISTICS = ("running_mean", "running_var")


@dataclass(frozen=True)
class Draws:
    """The state of each generator of random numbers."""

    states: list[tuple[Any, Any]]

    @classmethod
    def now(cls, *others: Any) -> "Draws":
        cards = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
        return cls([(x, x.get_state()) for x in (torch.default_generator, *cards, *others)])

    def restore(self) -> None:
        for generator, state in self.states:
            generator.set_state(state)


class TorchProtection(TorchDispatchMode):  # type: ignore[misc]
    """It hears each op of the thread, and of its backward passes, while the guard lasts."""

    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # That would import the compiler, which takes seconds.

    def __init__(self, guard: Guard) -> None:
        super().__init__()
        self.before_writing: Callable[[Any], None] = lambda _: None
        self.before_drawing: Callable[[Any, list[Any]], None] = lambda *_: None
        self.has_compiled = False
        """Whether the user's code called a compiled function, which we ran op by op."""
        self.modules: list[tuple[str, Any]] = []
        self.scalers: list[Any] = []
        self._made: set[int] = set()
        self._reachable: set[int] = set()
        self._memory: dict[int, tuple[Any, Any]] = {}
        self._changed: set[int] = set()
        self._versions: dict[int, Any] = {}
        self._tensors: dict[int, tuple[Any, Any, Any, bool]] = {}
        self._draws = [Draws.now()]
        self._is_eager, self._must_draw_alike = True, False
        guard.undo(self.reset)
        guard.resets.append(self.reset)
        self._find(guard)
        guard.undo((settings := ExitStack()).close)
        settings.enter_context(torch.inference_mode(False))  # Which turns gradients on too.
        settings.enter_context(self)
        if torch.cuda.is_available():  # TensorFloat-32 would pass for a fault in float32.
            guard.patch(torch.backends.cudnn, "allow_tf32", False)
            guard.patch(torch.backends.cuda.matmul, "allow_tf32", False)
        if frames := sys.modules.get("torch._dynamo.eval_frame"):
            self._run_op_by_op(guard, frames)

    def keep(self, tensor: Any) -> None:
        """What Python can change of a tensor with no op."""
        if id(tensor) not in self._tensors and tensor.is_leaf:
            self._tensors[id(tensor)] = tensor, tensor.data, tensor.grad, tensor.requires_grad

    def is_lasting(self, tensor: Any) -> bool:
        """Whether it is the user's own, and was not made in this run."""
        is_weight = isinstance(tensor, torch.nn.Parameter) and storage_of(tensor) not in self._made
        return is_weight or id(tensor) in self._reachable

    def reset(self) -> None:
        with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            for memory, saved in (self._memory[key] for key in self._changed):
                if memory.nbytes() != saved.nbytes():
                    memory.resize_(saved.nbytes())
                memory.copy_(saved)
            for version in self._versions.values():
                version.__exit__()  # Or a graph that the user holds would take itself for stale.
            for tensor, data, grad, requires_grad in self._tensors.values():
                tensor.grad, tensor.data = None, data
                tensor.requires_grad, tensor.grad = requires_grad, grad
        for draws in reversed(self._draws):
            draws.restore()
        self._made.clear()
        self._changed.clear()

    @contextmanager
    def as_written(self, *, draws: bool) -> Iterator[None]:
        """Compiled code writes unheard, but only where the same code did op by op."""
        self.__exit__(None, None, None)
        self._is_eager, self._must_draw_alike = False, draws
        self._changed.update(self._memory)
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        finally:
            self._is_eager = True
            self.__enter__()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        for position, name in _written_by(func):
            for tensor in tensors_in(args[position] if position < len(args) else kwargs.get(name)):
                self._save(tensor)
        if torch.Tag.nondeterministic_seeded in getattr(func, "tags", ()):
            own = [x for x in (*args, *kwargs.values()) if isinstance(x, torch.Generator)]
            self._draws += [Draws([(x, x.get_state())]) for x in own]
            self.before_drawing(func, own)
        result = func(*args, **kwargs)
        if not _may_alias(func):
            self._made.update(map(storage_of, tensors_in(result)))
        return result

    def _save(self, tensor: Any) -> None:
        self.before_writing(tensor)
        if (key := storage_of(tensor)) in self._made or key == id(tensor):
            return
        self.keep(tensor)
        if key not in self._memory:
            self._memory[key] = tensor.untyped_storage(), tensor.untyped_storage().clone()
        self._changed.add(key)
        if id(tensor) not in self._versions and not tensor.is_inference():
            self._versions[id(tensor)] = torch.autograd._unsafe_preserve_version_counter(tensor)

    def _find(self, guard: Guard) -> None:
        for name, thing, _ in walk("fn", guard.roots, lambda x: id(x) in guard.ignored):
            kind = type(thing)
            if issubclass(kind, torch.nn.parameter.UninitializedTensorMixin):
                raise UsageError(f"`{name}` is lazy, and has no shape yet: run one batch first.")
            if issubclass(kind, torch.Tensor):
                self._reachable.add(id(thing))
                self.keep(thing)
            elif issubclass(kind, torch.Generator):
                self._draws.append(Draws.now(thing))
            elif issubclass(kind, torch.nn.Module):
                self.modules.append((name, thing))
            elif issubclass(kind, torch.amp.GradScaler):
                self.scalers.append(thing)

    def _run_op_by_op(self, guard: Guard, frames: Any) -> None:
        usual = frames._callback_from_stance

        def callback(compiler: Any) -> Any:
            if compiler in (None, False):
                return usual(compiler)
            if self._is_eager:
                self.has_compiled = True
                return None
            return usual(_drawing_alike(compiler, frames) if self._must_draw_alike else compiler)

        guard.patch(frames, "_callback_from_stance", callback)


def _drawing_alike(compiler: Any, frames: Any) -> Any:
    """Inductor with eager's random numbers. As a copy, it does not replace the user's own code."""
    backend = compiler
    while inner := getattr(backend, "_torchdynamo_orig_backend", None):
        backend = inner
    if not isinstance(backend, torch._TorchCompileInductorWrapper):
        return compiler
    backend = copy.copy(backend)
    backend.config = {**backend.config, "fallback_random": True}
    return frames._create_wrapped_callback(backend)


@cache
def _written_by(func: Any) -> list[tuple[int, str]]:
    arguments = func._schema.arguments if hasattr(func, "_schema") else ()
    if torch.Tag.inplace_view in getattr(func, "tags", ()):
        return [(0, "self")] * ("resize" in func.__name__)
    is_forward = "backward" not in str(func)
    return [
        (position, x.name)
        for position, x in enumerate(arguments)
        if (x.alias_info and x.alias_info.is_write) or (x.name in _STATISTICS and is_forward)
    ]


@cache
def _may_alias(func: Any) -> bool:
    results = func._schema.returns if hasattr(func, "_schema") else ()
    is_unsafe = "unsafe" in str(func) or not hasattr(func, "_schema")
    return is_unsafe or any(x.alias_info for x in results)
