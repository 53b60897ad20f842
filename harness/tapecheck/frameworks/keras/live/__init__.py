"""The user's own Keras code: its global state, its policies, and its variables on JAX."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras

from tapecheck.frameworks.keras.live.fit import as_fit_has_it, is_on_jax, refuse, step_of_fit
from tapecheck.live.guard import Guard
from tapecheck.live.holders import walk
from tapecheck.live.seam import Function, Live


class KerasLive(Live):
    """Its back end's `Live` does the rest."""

    name, is_a_front = "keras", True
    libraries = ("keras",)
    model_classes = ("keras.",)

    def owns(self, value: Any) -> bool:
        return is_on_jax() and isinstance(value, sys.modules["jax"].Array)

    def function(self, guard: Guard, fn: Callable[..., Any], args: Sequence[Any]) -> Function:
        if not is_on_jax():
            raise NotImplementedError
        from tapecheck.frameworks.keras.live.on_jax import KerasOnJaxFunction

        return KerasOnJaxFunction(guard, fn, args)

    def protect(self, guard: Guard) -> None:
        """Its seed generator, its open scopes and its policy are kept for each thread."""
        if state := sys.modules.get("keras.src.backend.common.global_state"):
            guard.roots.append(kept := vars(state.GLOBAL_STATE_TRACKER))
            guard.ignored.add(id(kept.get("object_name_uids")))

    def step_of(self, guard: Guard) -> None:
        against, model, *batch = guard.subjects
        for name in ("fit", "train_on_batch"):
            owner = next(cls for cls in keras.Model.__mro__ if name in vars(cls))
            guard.patch(owner, name, partial(refuse, name))
        if step := step_of_fit(model, batch, guard):
            guard.subjects = [against, step, *as_fit_has_it(batch)]
            guard.keep_what_was_built(is_all_building=True)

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


LIVE = KerasLive()
