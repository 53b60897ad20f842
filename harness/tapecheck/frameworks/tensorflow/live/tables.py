"""A large table of which a step reads few rows is audited as a table of those rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tapecheck.frameworks.tensorflow.live.log import Log

_SMALLEST = 2**18


@dataclass(frozen=True)
class Rows:
    numbers: Any
    """In order."""

    def places(self, indices: Any) -> Any:
        flat = tf.cast(tf.reshape(indices, [-1]), self.numbers.dtype)
        return tf.reshape(tf.searchsorted(self.numbers, flat), tf.shape(indices))

    def of(self, table: Any) -> Any:
        """Of the variable, or of its gradient."""
        if not isinstance(table, tf.IndexedSlices):
            return tf.gather(table, self.numbers)
        places, count = self.places(table.indices), len(self.numbers)
        return tf.math.unsorted_segment_sum(table.values, places, count)


def rows_read(log: Log, ends: Iterable[int]) -> dict[int, Rows]:
    """By the id of each such variable. On the way to those ends, only lookups may read it."""
    large = {k: x for k, x in log.variables.items() if x.shape.num_elements() >= _SMALLEST}
    tables, behind = dict(large), log.ancestors(ends) if large else set()
    found: dict[int, list[Any]] = {id(x): [] for x in large.values()}
    for step in (x for x in log.steps if any(y.key in behind for y in x.outputs)):
        for table in (tables[x.key] for x in step.inputs if x.key in tables):
            if step.op == "ReadVariableOp":
                tables[step.outputs[0].key] = table
            elif step.rows is not None and id(table) in found:
                found[id(table)].append(np.ravel(step.rows))
            elif step.op not in ("Shape", "VariableShape"):
                found.pop(id(table), None)
    numbers = {key: np.unique(np.concatenate(each)) for key, each in found.items() if each}
    is_sparse = {id(x) for x in large.values() if len(numbers.get(id(x), ())) * 4 < x.shape[0]}
    return {key: Rows(tf.constant(numbers[key], tf.int64)) for key in is_sparse & numbers.keys()}
