"""Keeping TensorFlow's state safe: each op is looked at just before it runs.

A variable is saved before its first write, however the function reaches it, so nothing is copied
that is not changed. An op that would change what cannot be saved is refused.
"""

import random
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, wraps
from typing import Any

import tensorflow as tf

from tapecheck.core.errors import UsageError
from tapecheck.frameworks.tensorflow.live.hooks import (
    definition_of,
    next_serial,
    private,
    read_unheard,
)
from tapecheck.frameworks.tensorflow.live.raw_ops import is_draw
from tapecheck.frameworks.tensorflow.live.tapes import Tapes
from tapecheck.live.guard import Guard
from tapecheck.live.places import stack
from tapecheck.live.python_state import cannot_rewind

_READS = ("ReadVariableOp", "ResourceGather", "VariableShape", "VarIsInit", "DisableCopy")
_FOR_GOOD = {
    "a tf.data iterator": ("IteratorGetNext", "MultiDeviceIteratorGetNext"),
    "a queue": ("QueueDequeue", "QueueEnqueue"),
    "a table": ("LookupTableInsert", "LookupTableRemove", "LookupTableImport"),
}


class Protection:
    """Until the guard ends, each `tf.function` runs op by op, unless inside `as_written`."""

    def __init__(self, guard: Guard) -> None:
        if not tf.executing_eagerly():
            raise UsageError("This needs eager execution: call it outside tf.function.")
        self._guard, self._thread, self._began = guard, threading.current_thread(), next_serial()
        self._saved: dict[int, tuple[Any, Any]] = {}
        """Handles and values. A value shares the variable's memory until that is written."""
        self._changed: set[int] = set()
        self._clones: dict[int, tuple[Any, Any]] = {}
        self._clones_all = False
        self._pin: Callable[[Any], Any] | None = None
        self.modes: set[str] = set()
        """In which the functions that were called would have been compiled."""
        self.ops_run = 0
        self.is_wary = True
        """Whether to search each traced function for what it would change for good."""
        self._borrow_settings()
        guard.resets.append(self._reset)
        guard.undo(self._put_back)
        self._intercept()
        self.tapes = Tapes(guard, self._is_ours)

    def as_written(self) -> AbstractContextManager[None]:
        """A compiled random op counts its draws, for good. So a step that draws stays opened."""
        return opened(self._guard.has_drawn)

    @contextmanager
    def traced_anew(self, clones: dict[int, tuple[Any, Any]]) -> Iterator[None]:
        """In which every function that is called is a clone from these."""
        before = self._clones
        try:
            self._clones, self._clones_all = clones, True
            with opened(False):
                yield
        finally:
            self._clones, self._clones_all = before, False

    @contextmanager
    def drawing(self, pin: Callable[[Any], Any]) -> Iterator[None]:
        """In which `pin` replaces what an eager op draws."""
        try:
            self._pin = pin
            yield
        finally:
            self._pin = None

    def _borrow_settings(self) -> None:
        guard, config = self._guard, tf.config.experimental
        context = private("eager.context", "context")()
        guard.undo(tf.config.run_functions_eagerly, tf.config.functions_run_eagerly())
        tf.config.run_functions_eagerly(True)
        # TensorFloat-32 keeps ten bits of each operand, which would pass for a fault in float32.
        is_on = config.tensor_float_32_execution_enabled()
        guard.undo(config.enable_tensor_float_32_execution, is_on)
        config.enable_tensor_float_32_execution(False)
        # A kernel is cached by its seeds and counts its draws, so only other seeds leave it be.
        vars(context).setdefault("_rng", None)
        guard.patch(context, "_rng", random.Random())
        guard.patch(context, "_seed", random.SystemRandom().randrange(2**30))

    def _intercept(self) -> None:
        runtime = private("eager.execute", "pywrap_tfe")
        fast, slow = runtime.TFE_Py_FastPathExecute, runtime.TFE_Py_Execute
        function = private("eager.def_function", "Function")
        call = function.__call__

        def fast_path(context: Any, op: str, *rest: Any) -> Any:
            self.ops_run += 1
            if _has_effects(op):
                self._before(op, rest)
            result = fast(context, op, *rest)
            return self._pin(result) if self._pin and is_draw(op) and self._is_ours() else result

        def slow_path(context: Any, device: str, op: str | bytes, *rest: Any) -> Any:
            self.ops_run += 1
            if _has_effects(name := tf.compat.as_str(op)):
                self._before(name, rest[0])
            results = slow(context, device, op, *rest)
            is_pinned = self._pin and is_draw(name) and self._is_ours()
            return list(map(self._pin, results)) if self._pin and is_pinned else results

        @wraps(call)
        def call_a_clone(original: Any, *args: Any, **kwargs: Any) -> Any:
            return call(self._to_call(original), *args, **kwargs)

        self._guard.patch(runtime, "TFE_Py_FastPathExecute", fast_path)
        self._guard.patch(runtime, "TFE_Py_Execute", slow_path)
        self._guard.patch(function, "__call__", call_a_clone)

    def _is_ours(self) -> bool:
        """A strategy runs its replicas in threads of its own."""
        thread = threading.current_thread()
        return thread is self._thread or type(thread).__module__.startswith("tensorflow.")

    def _to_call(self, function: Any) -> Any:
        """A first trace would keep today's Python values, where the user's own may have others."""
        if not self._is_ours():
            return function
        self.modes.add("xla" if function._jit_compile else "function")
        is_kept = not self._clones_all and function.experimental_get_tracing_count()
        if is_kept or tf.config.functions_run_eagerly():
            return function
        if id(function) not in self._clones:
            self._clones[id(function)] = function, function._clone(None)
        return self._clones[id(function)][1]

    def _before(self, op: str, inputs: Sequence[Any]) -> None:
        if not self._is_ours():
            return
        ops = {op}
        if definition_of(op) is None and self.is_wary:
            nodes = list(_nodes_of(op))
            if any(_draws(x.op) and (x.attr["seed"].i or x.attr["seed2"].i) for x in nodes):
                raise cannot_rewind("the seeded random ops of a function that is already traced")
            ops = {node.op for node in nodes}
        self._guard.has_drawn |= _draws(op)
        if op == "MakeIterator" and self._reshuffles():
            raise cannot_rewind("a dataset that is shuffled anew for each pass")
        for handle in (x for x in inputs if getattr(x, "dtype", None) is tf.resource):
            if handle._id not in self._saved and (value := read_unheard(handle)) is not None:
                self._saved[handle._id] = handle, value
            if handle._id in self._saved:
                self._changed.add(handle._id)
            elif handle._id < self._began:
                for what, starts in _FOR_GOOD.items():
                    if any(name.startswith(starts) for name in ops):
                        raise cannot_rewind(what)

    def _reshuffles(self) -> bool:
        frames = (x for x in stack(sys._getframe()) if x.f_code.co_name == "_create_iterator")
        datasets = [frame.f_locals["dataset"] for frame in frames]
        for dataset in datasets:
            datasets += dataset._inputs()
        shuffled = (x for x in datasets if getattr(x, "_reshuffle_each_iteration", False))
        return any(dataset._variant_tensor._id < self._began for dataset in shuffled)

    def _reset(self) -> None:
        for key in list(self._changed):
            handle, value = self._saved[key]
            # After a sparse read, assigning would copy. So it takes no memory, and cannot fail.
            tf.raw_ops.DisableCopyOnRead(resource=handle)
            tf.raw_ops.AssignVariableOp(resource=handle, value=value)
            self._changed.discard(key)

    def _put_back(self) -> None:
        with tf.init_scope():
            self._changed.update(self._saved)
            self._reset()


@contextmanager
def opened(is_on: bool = True) -> Iterator[None]:
    """In which each `tf.function` runs op by op, or does not."""
    before = tf.config.functions_run_eagerly()
    try:
        tf.config.run_functions_eagerly(is_on)
        yield
    finally:
        tf.config.run_functions_eagerly(before)


@cache
def _draws(op: str) -> bool:
    definition = definition_of(op)
    is_seeded = definition and any(attr.name == "seed2" for attr in definition.attr)
    return bool(is_seeded and definition.is_stateful)


@cache
def _has_effects(op: str) -> bool:
    definition = definition_of(op)
    return definition is None or (definition.is_stateful and not op.startswith(_READS))


def _nodes_of(function: str) -> Iterator[Any]:
    """With those of the functions that it calls."""
    context = private("eager.context", "context")()
    lookup: Callable[[str], Any] = context.get_function_def
    for node in lookup(function).node_def if context.has_function(function) else ():
        yield node
        for called in (x for attr in node.attr.values() for x in (attr.func, *attr.list.func)):
            yield from _nodes_of(called.name) if called.name else ()
