"""The user's own Keras code: its global state, its policies, and its variables on JAX."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras

from tapecheck.live.guard import Guard
from tapecheck.live.holders import walk
from tapecheck.live.seam import Function, Live


class KerasLive(Live):
    """Its back end's `Live` does the rest."""

    name, is_a_front = "keras", True
    libraries = ("keras",)
    model_classes = ("keras.",)

    def owns(self, value: Any) -> bool:
        return _is_on_jax() and isinstance(value, sys.modules["jax"].Array)

    def function(self, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]) -> Function:
        if not _is_on_jax():
            raise NotImplementedError
        from tapecheck.frameworks.keras.live.on_jax import KerasOnJaxFunction

        return KerasOnJaxFunction(guard, fn, args)

    def protect(self, guard: Guard) -> None:
        """Its seed generator, its open scopes and its policy are kept for each thread."""
        if state := sys.modules.get("keras.src.backend.common.global_state"):
            guard.roots.append(kept := vars(state.GLOBAL_STATE_TRACKER))
            guard.ignored.add(id(kept.get("object_name_uids")))

    @contextmanager
    def recast(self, function: Function, paths: Sequence[str], policy: str) -> Iterator[bool]:
        """The last layer keeps its own policy, since Keras advises float32 for a model's output."""
        if not hasattr(keras, "DTypePolicy"):
            raise NotImplementedError(f"Keras {keras.__version__} cannot recast a built layer")
        names = {name for path in paths for name in path.split("/")}
        if policy != "float32" and len(set(paths)) > 1:
            names.discard(paths[-1].rpartition("/")[2])
        found = (x for _, x, _ in walk("fn", [function.fn, *function.args]))
        layers = [x for x in found if isinstance(x, keras.Layer) and x.name in names]
        try:
            for layer in layers:
                layer.dtype_policy = policy
            yield bool(layers)
        finally:
            function.guard.rewind()


def _is_on_jax() -> bool:
    return bool(keras.backend.backend() == "jax")


LIVE = KerasLive()
