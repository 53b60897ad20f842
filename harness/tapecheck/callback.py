"""`AuditCallback`: an audit of the first batch of `fit`, and of the one at which it breaks."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import keras
import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.core.errors import UsageError
from tapecheck.frameworks.keras.live.fit import is_on_jax, state_of
from tapecheck.user.auditing.entry import audit

# The state is looked at only after so many steps. If it is spoilt, they are taken again.
_MOST_STEPS, _MOST_BYTES = 200, 2**28


class AuditCallback(keras.callbacks.Callback):  # type: ignore[misc]
    """It prints each audit, and leaves training as it would have been.

    Args:
        options: As for `audit`.

    Attributes:
        first: The report on the first batch.
        broken: The report on the step at which the loss or a gradient first stopped being finite.
        step: The number of that step, from 0.
        batch: Its batch.
        weights: The model's weights before it, for `set_weights`.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self._options = options
        self.first: Any = None
        self.broken: Any = None
        self.step: int | None = None
        self.batch: Any = None
        self.weights: list[Array] | None = None
        self._batches: list[Any] = []

    def on_train_begin(self, logs: Any = None) -> None:
        model = self.model
        if not hasattr(model, "metrics_variables") or model.steps_per_execution != 1:
            raise UsageError("AuditCallback needs Keras 3, and steps_per_execution=1.")
        # A hook on each batch would make `fit` wait for every result.
        self._train = getattr(model.train_function, "unaudited", model.train_function)
        model.train_function = partial(self._step)
        model.train_function.unaudited = self._train
        self._steps, self._batches = 0, []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._look_back(self._values(), logs or {})

    def on_train_end(self, logs: Any = None) -> None:
        self._model.train_function = self._train

    def _step(self, *args: Any) -> Any:
        """On JAX, `self.model` would load the last step's state, so it is not used here."""
        *state, iterator = args
        batch = next(iterator)
        if self.broken is None and not self._batches:
            self._begin(state, batch)
        result = self._train(*state, iter([batch]))
        self._steps += 1
        if self.broken is None:
            self._batches.append(batch)
            if len(self._batches) >= self._window:
                self._look_back(*self._after(result))
        return result

    def _begin(self, state: Sequence[Any], batch: Any) -> None:
        if self.first is None:
            self.first = self._audit(self._values(*state) if state else None, batch)
        self._start = self._values(*state)
        arrays = (x for x in keras.tree.flatten(self._gathered(batch)) if hasattr(x, "__array__"))
        size = sum(getattr(x, "nbytes", 0) or np.asarray(x).nbytes for x in arrays)
        self._window = min(_MOST_STEPS, _MOST_BYTES // (size + 1) + 1, self._steps + 1)

    def _after(self, result: Any) -> tuple[list[Array], Any]:
        """The state and the logs that a step has left."""
        logs, *state = result if is_on_jax() else [result]
        return self._values(*state), logs

    def _look_back(self, values: Sequence[Any], logs: Any) -> None:
        batches, self._batches = self._batches, []
        if not batches or self._are_sound(values, logs):
            return
        before = self._start if len(self._start) == len(values) else None
        for done, batch in enumerate(batches):
            self.step, self.batch = self._steps - len(batches) + done, self._gathered(batch)
            if before is None or done == len(batches) - 1:
                break
            with self._holding(before) as state:
                after, logs = self._after(self._train(*state, iter([batch])))
            if not self._are_sound(after, logs):
                break
            before = after
        print(f"The loss or a gradient stopped being finite at step {self.step}.", file=sys.stderr)
        if before is None:  # The model was built in that very step.
            self.broken = self.first
            return
        with self._holding(before):
            self.weights = self._model.get_weights()
        self.broken = self._audit(before, self.batch)

    def _audit(self, values: Sequence[Any] | None, batch: Any) -> Any:
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(self._gathered(batch))
        with self._holding(values) if values else nullcontext():
            report = audit(self._model, x, y, sample_weight=sample_weight, **self._options)
        print(report, file=sys.stderr)
        return report

    def _are_sound(self, values: Sequence[Any], logs: Any) -> bool:
        """A gradient that is not finite shows in the weights, unless a loss scale skips it."""
        weights = values[: len(self._model.trainable_variables)]
        return all(np.isfinite(np.asarray(x)).all() for x in (*weights, logs.get("loss", 0.0)))

    def _gathered(self, batch: Any) -> Any:
        if is_on_jax() or self._model.distribute_strategy.num_replicas_in_sync == 1:
            return batch
        shares = self._model.distribute_strategy.experimental_local_results(batch)
        return keras.tree.map_structure(lambda *xs: keras.ops.concatenate(xs), *shares)

    def _values(self, state: Sequence[Any] = ()) -> list[Array]:
        """On JAX the state is an argument, and the variables are empty while `fit` runs."""
        return [np.asarray(x).copy() for xs in state or state_of(self._model) for x in xs]

    @contextmanager
    def _holding(self, values: Sequence[Array]) -> Iterator[Sequence[Any]]:
        """In which the variables have those values. It gives what a step takes before its batch."""
        kinds = state_of(self._model)
        variables = [x for xs in kinds for x in xs]
        before = [x._value for x in variables] if is_on_jax() else self._values()

        def put(variable: Any, value: Any) -> None:
            if is_on_jax():
                variable._value = keras.ops.copy(value) if isinstance(value, np.ndarray) else value
            else:
                variable.assign(value)

        try:
            list(map(put, variables, values))
            yield [tuple([x._value for x in xs] for xs in kinds)] if is_on_jax() else []
        finally:
            list(map(put, variables, before))
