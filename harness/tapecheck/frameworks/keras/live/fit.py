"""The step that `fit` runs, as a function of one batch."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import keras
import numpy as np

from tapecheck.core.errors import UsageError
from tapecheck.live.guard import Guard
from tapecheck.live.nests import map_leaves
from tapecheck.live.seam import refusing


def is_on_jax() -> bool:
    return bool(keras.backend.backend() == "jax")


def refuse(name: str, *_: Any, **__: Any) -> NoReturn:
    raise UsageError(f"The function calls `{name}`. Write audit(model, x, y), with one batch.")


def step_of_fit(model: Any, batch: Sequence[Any], guard: Guard) -> Callable[..., Any] | None:
    """None if the model is meant as a plain function of its input."""
    if not hasattr(model, "train_step") or not hasattr(model, "compile") or not batch:
        return None
    if any(hasattr(batch[0], name) for name in ("element_spec", "on_epoch_end")):
        raise UsageError("audit takes one batch of the dataset: audit(model, x, y).")
    if getattr(model, "optimizer", None) is None:
        if len(batch) > 1 and getattr(model, "inputs", None):
            raise UsageError(f"{model.name} has no optimiser: compile it, as you would for `fit`.")
        return None
    if (
        len(batch) == 1
        and model.loss is not None
        and type(model).train_step is keras.Model.train_step
    ):
        return None
    backend = keras.backend.backend()
    is_compiled = not model._run_eagerly and (model.jit_compile or backend == "tensorflow")
    how = "op by op" if not is_compiled else "compiled" if model.jit_compile else "traced"
    guard.notes.append(f"This is the step that `fit` runs, {how}.")
    with refusing(model):
        run = {"jax": _on_jax, "torch": _on_torch}.get(backend, _on_tensorflow)(
            model, as_fit_has_it(batch), is_compiled
        )

    def step(x: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return run(keras.utils.pack_x_y_sample_weight(x, y, sample_weight))

    return step


def is_a_models_step(fn: Callable[..., Any]) -> bool:
    return getattr(fn, "__module__", None) == __name__


def as_fit_has_it(batch: Sequence[Any]) -> list[Any]:
    def converted(_: str, leaf: Any) -> Any:
        leaf = leaf.to_numpy() if hasattr(leaf, "to_numpy") else leaf
        is_wide = isinstance(leaf, np.ndarray) and leaf.dtype == np.float64
        return leaf.astype(keras.backend.floatx()) if is_wide else leaf

    return list(map_leaves(converted, list(batch)))


def state_of(model: Any) -> list[list[Any]]:
    """All that a step changes, as the step on JAX takes it."""
    kinds = model.trainable_variables, model.non_trainable_variables
    return [*kinds, model.optimizer.variables, model.metrics_variables]


def _on_jax(model: Any, batch: Sequence[Any], is_compiled: bool) -> Callable[[Any], Any]:
    model._symbolic_build(data_batch=tuple(batch))
    train_step = sys.modules["jax"].jit(model.train_step) if is_compiled else model.train_step
    return lambda data: train_step(tuple([x.value for x in xs] for xs in state_of(model)), data)[1]


def _on_torch(model: Any, batch: Sequence[Any], is_compiled: bool) -> Callable[[Any], Any]:
    model._symbolic_build(data_batch=tuple(batch))
    step: Callable[[Any], Any] = model.train_step
    return sys.modules["torch"].compile(step) if is_compiled else step


def _on_tensorflow(model: Any, batch: Sequence[Any], is_compiled: bool) -> Callable[[Any], Any]:
    tf, strategy = sys.modules["tensorflow"], model.distribute_strategy
    count = strategy.num_replicas_in_sync
    if count > 1 and hasattr(model, "_symbolic_build"):
        with strategy.scope():
            model._symbolic_build(data_batch=tuple(batch))

    def on_each(data: Any) -> None:
        strategy.run(model.train_step, args=(data,))

    run = tf.autograph.experimental.do_not_convert(on_each)
    if is_compiled:
        run = tf.function(run, jit_compile=model.jit_compile)

    def share(x: Any) -> Any:
        if count == 1 or x is None:
            return x
        size = -(-x.shape[0] // count)
        return strategy.experimental_distribute_values_from_function(
            lambda replica: x[replica.replica_id_in_sync_group * size :][:size]
        )

    return lambda data: run(tf.nest.map_structure(share, data))
