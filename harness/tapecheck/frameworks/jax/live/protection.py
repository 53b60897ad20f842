"""Keeping JAX's arrays safe. None can change, but a compiled step may donate and so delete one."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import jax
from jax._src.interpreters import mlir
from jax.experimental.xla_metadata import set_xla_metadata

from tapecheck.live.guard import Guard


def protect(guard: Guard) -> None:
    # TensorFloat-32 keeps ten bits of each operand, which would pass for a fault in float32. The
    # metadata is a key of every cache, so that our programs and the user's never serve each other.
    for setting in (jax.default_matmul_precision("highest"), set_xla_metadata(tapecheck="guarded")):
        settings = ExitStack()
        guard.undo(settings.close)
        settings.enter_context(setting)
    lower, call = mlir.lower_jaxpr_to_module, jax.stages.Compiled.__call__
    thread = threading.current_thread()

    def lower_without_donation(*args: Any, donated_args: Sequence[bool], **options: Any) -> Any:
        is_theirs = threading.current_thread() is not thread
        return lower(*args, donated_args=[x and is_theirs for x in donated_args], **options)

    def call_with_copies(compiled: Any, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = jax.tree.map(_copied, (args, kwargs))
        return call(compiled, *args, **kwargs)

    guard.patch(mlir, "lower_jaxpr_to_module", lower_without_donation)
    guard.patch(jax.stages.Compiled, "__call__", call_with_copies)


def _copied(leaf: Any) -> Any:
    return leaf.copy() if isinstance(leaf, jax.Array) else leaf
