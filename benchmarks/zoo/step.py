"""What every builder returns."""

from collections.abc import Callable
from dataclasses import dataclass


def identity(x):
    return x


@dataclass
class Step:
    """One training step, which a user would judge by `tapecheck.audit(step.fn, *step.args)`.

    `train()` takes the step, waits for it, and returns its loss as a float. Where `fn` returns its
    new state, as in JAX, that replaces the old in `args`.

    `state()` copies the weights, statistics, seeds and optimiser state into a list of NumPy arrays.
    Optimisers are built beforehand, so that the list keeps its layout. It has neither Keras's
    metrics nor the counters of `tf.random`'s ops, which cannot be read.

    `against(*args)` is the plain loss, for a step that accumulates, checkpoints or distributes its
    gradient. It runs the same model, and so the same `tap`.

    `parts` is the model and its loss, for a peer that cannot take a whole step.
    """

    fn: Callable
    args: tuple
    train: Callable
    state: Callable
    against: Callable | None = None
    parts: tuple = ()
