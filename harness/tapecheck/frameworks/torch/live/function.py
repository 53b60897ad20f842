"""A PyTorch function. Its weights are the leaves that require a gradient, and outlast a run."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
import torch

from tapecheck.core.arrays import Array, numpy_dtype
from tapecheck.frameworks.torch.live.listening import Backward, Listener, summing
from tapecheck.frameworks.torch.live.places import ModuleNames
from tapecheck.frameworks.torch.live.protection import TorchProtection
from tapecheck.frameworks.torch.live.tensors import (
    array_of,
    as_double,
    is_differentiable,
    tensor_of,
    tensors_in,
    widened,
)
from tapecheck.live.guard import Guard
from tapecheck.live.holders import within_reach
from tapecheck.live.nests import named_leaves, told_apart
from tapecheck.live.seam import Enough, Function, Live, Parameter, Run, refusing
from tapecheck.numeric.floats import Results, Values, widen

_SCALE_STEP = 8


class TorchFunction(Function):
    def __init__(
        self, live: Live, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]
    ) -> None:
        super().__init__(live, guard, fn, args)
        self.protection: TorchProtection = guard.kept[TorchProtection]
        self.modules = ModuleNames(self.protection.modules)
        self.updates: list[int] = []
        """Which of the gradients that it takes are for training, and no part of a loss."""
        self._scale: float | None = None
        # A tensor that was computed before must not lead our backward passes into the user's graph.
        self.arguments = [
            x.detach().requires_grad_() if torch.is_tensor(x) and x.grad_fn else x
            for x in self.arguments
        ]
        heard = self._first_run()
        self.requests, self.is_transformed = len(heard.asked), heard.is_transformed
        self.inner_dtypes = [numpy_dtype(str(x).removeprefix("torch.")) for x in heard.dtypes]
        self._find_leaves(heard)
        if self.forms or self.takes_gradients:
            guard.has_drawn = True  # What a first run builds holds the values that it left.

    def convert(self, array: Array) -> Any:
        return tensor_of(np.array(array))

    def run(self, values: Values, seeds: Sequence[Values]) -> Results:
        return self.run_under(Listener(self.protection), values, seeds)

    def run_under(self, listener: Listener, values: Values, seeds: Sequence[Values]) -> Results:
        try:
            inputs = self.prepare(values)
            with listener.listening():
                results = self.outputs(inputs)
            for order, level in enumerate(seeds, 1):
                results = gradients(results, level, inputs, again=order < len(seeds))
            return [None if y is None else array_of(y).copy() for y in results]
        finally:
            self.guard.reset()

    def prepare(self, values: Values) -> list[Any]:
        """Go back to the first state, and give a tensor that holds each value."""
        self.guard.rewind()
        inputs = []
        for i, (leaf, value) in enumerate(zip(self.leaves, values, strict=True)):
            like = self.variables[i] if leaf.is_variable else self.arguments[leaf.position or 0]
            if not leaf.is_variable:
                like = tensor_of(value, like.device).clone().requires_grad_()
            elif value is not leaf.value:
                like.grad, like.data = None, tensor_of(value, like.device).clone()
            inputs.append(like)
        return inputs

    def call(self, inputs: Sequence[Any] = ()) -> Any:
        for scaler in self.protection.scalers if self._scale else ():
            scaler._init_scale = self._scale
            if scaler._scale is not None:
                scaler._scale = torch.full_like(scaler._scale, self._scale)
        return super().call(inputs)

    def outputs(self, inputs: Sequence[Any] = ()) -> list[Any]:
        with warnings.catch_warnings(action="ignore"):  # Each would come again on every run.
            found = named_leaves(self.result(inputs))
        return [y for _, y in found if is_differentiable(y)]

    def widenings(self) -> Iterator[Run]:
        def run(values: Values, seeds: Sequence[Values]) -> Results:
            usual = torch.get_default_dtype()
            try:
                torch.set_default_dtype(torch.float64)
                return self.run_under(_Widener(self.protection), [*map(widen, values)], seeds)
            finally:
                torch.set_default_dtype(usual)

        yield run

    def until(self, number: int) -> Self:
        """The same step, up to what it takes this gradient of."""

        def targets(*args: Any) -> Any:
            stopper = _Stopper(self.protection, number)
            with suppress(Enough), stopper:
                self.fn(*args)
            return dict(enumerate(stopper.asked[-1].targets))

        return self.standing_in(targets)

    def _first_run(self) -> Listener:
        heard = _Namer(self.protection, self.modules)
        with refusing(self.fn), heard.listening():
            outputs = self.outputs()
        self.forms = [np.zeros_like(array_of(y)) for y in outputs]
        asked = enumerate(heard.asked if self.guard.reads_steps else ())
        is_loss = [y.shape for y in outputs if y.requires_grad] == [()]
        # A gradient that is itself recorded is part of a loss, unless nothing comes after it.
        self.updates = [
            k
            for k, x in asked
            if x.gradients and not (x.is_recorded and (is_loss or x is not heard.asked[-1]))
        ]
        self.takes_gradients = bool(self.updates)
        found = [g for k in self.updates for g in heard.asked[k].gradients.values()]
        has_overflowed = not all(g.isfinite().all() for g in found)
        self.guard.rewind()
        scale = self._scale or max((x.get_scale() for x in self.protection.scalers), default=1)
        if has_overflowed and scale > 1:  # The scaler would skip this step, and do the same.
            self._scale = max(scale / _SCALE_STEP, 1)
            return self._first_run()
        if self._scale and not has_overflowed:
            self.guard.notes.append(f"Its scale overflows, so it was judged at {self._scale:g}.")
        return heard

    def _find_leaves(self, heard: Listener) -> None:
        held = (x for model in self.modules.ran.values() for x in model.parameters())
        weights = {id(x): x for x in held if x.requires_grad} | heard.weights
        given = [(k, x) for k, x in enumerate(self.arguments) if is_differentiable(x)]
        if self.guard.reads_steps and weights:  # Data that required a gradient would run otherwise.
            given = [(k, x) for k, x in given if x.requires_grad]
        captured = [x for key, x in weights.items() if key not in {id(y) for _, y in given}]
        names = [*(self.names[k] for k, _ in given), *self.names_for(captured)]
        sources = [*given, *((None, x) for x in captured)]
        for name, (position, x) in zip(told_apart(names), sources, strict=True):
            if x.requires_grad:
                self.protection.keep(x)
                self.variables[len(self.leaves)] = x
            self.leaves.append(Parameter(name, array_of(x).copy(), position, x.requires_grad))

    def names_for(self, variables: Sequence[Any]) -> list[str]:
        """Keras's variables have a path, and hold their tensor."""
        nameless = {id(x) for x in variables if not self.modules.of(x)}
        roots = [self.fn, *self.args]
        wrappers = within_reach(roots, lambda x: hasattr(type(x), "assign"))
        names = {id(x): name for name, x in within_reach(self.fn, lambda x: id(x) in nameless)}
        paths = {id(x._value): x.path for _, x in wrappers if hasattr(x, "path")}
        return [
            paths.get(id(x)) or self.modules.of(x) or names.get(id(x), "weight") for x in variables
        ]


def gradients(
    outputs: Sequence[Any], seeds: Values, inputs: Sequence[Any], again: bool
) -> list[Any]:
    """By `backward`, as training takes them: a reentrant checkpoint allows no other way."""
    pairs = zip(outputs, seeds, strict=True)
    seeded = [(y, g) for y, g in pairs if y is not None and y.requires_grad]
    if not seeded:
        return [None] * len(inputs)
    targets = [y for y, _ in seeded]
    given = [tensor_of(g, y.device).to(y.dtype, copy=True) for y, g in seeded]
    if again:
        return [*torch.autograd.grad(targets, inputs, given, create_graph=True, allow_unused=True)]
    sums: dict[int, Any] = {}
    with summing(inputs, sums):
        torch.autograd.backward(
            targets, given, retain_graph=torch._C._len_torch_dispatch_stack() > 0
        )
    return [sums.get(id(x)) for x in inputs]


class _Namer(Listener):
    """It also learns which models run."""

    def __init__(self, protection: TorchProtection, modules: ModuleNames) -> None:
        super().__init__(protection)
        self._modules = modules

    def called(self, func: Any, args: Any, kwargs: Any) -> Any:
        if any(isinstance(x, torch.nn.Parameter) for x in args):
            self._modules.origin()
        return super().called(func, args, kwargs)


class _Stopper(Listener):
    def __init__(self, protection: TorchProtection, number: int) -> None:
        super().__init__(protection)
        self._number = number

    def differentiated(self, backward: Backward) -> Any:
        if len(self.asked) > self._number:
            raise Enough
        return backward.run()


class _Widener(Listener):
    """Every float in float64, but for one that an op writes to."""

    def called(self, func: Any, args: Any, kwargs: Any) -> Any:
        name = getattr(func, "__name__", "")
        if name == "__get__" or not tensors_in((args, kwargs)):
            func, args, kwargs = widened(func, args, kwargs, "float64")
            return func(*args, **kwargs)
        first = int(name.endswith("_") and (name == "__setitem__" or not name.endswith("__")))
        args = [*args[:first], *map(_wide, args[first:])]
        func, args, kwargs = widened(
            func, args, {k: _wide(x) for k, x in kwargs.items()}, "float64"
        )
        return func(*args, **kwargs)


def _wide(value: Any) -> Any:
    return type(value)(map(as_double, value)) if type(value) in (list, tuple) else as_double(value)
