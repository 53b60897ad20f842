"""Every op that can be probed."""

import difflib
from dataclasses import replace

from tapecheck.core.errors import UsageError
from tapecheck.ops import (
    activations,
    convolution,
    core,
    elementary,
    factorisations,
    indexing,
    linalg,
    reductions,
    segments,
    shapes,
    signal,
    special,
)
from tapecheck.ops.row import Op

_FAMILIES = {
    "Core": core.ROWS,
    "Elementwise": elementary.ROWS,
    "Complex": elementary.COMPLEX_ROWS,
    "Special functions": special.ROWS,
    "Reductions, scans and segments": reductions.ROWS + segments.ROWS,
    "Shape and indexing": shapes.ROWS + indexing.ROWS,
    "Linear algebra": linalg.ROWS + factorisations.ROWS,
    "Activations, losses and normalisation": activations.ROWS,
    "Convolution and pooling": convolution.ROWS,
    "Signal and image": signal.ROWS,
}

OPS: dict[str, Op] = {
    op.name: replace(op, family=family) for family, rows in _FAMILIES.items() for op in rows
}


def resolve(name: str) -> Op:
    """The op with this full name, or the only one whose name ends with this part."""
    name = name.removeprefix("tf.")
    if name in OPS:
        return OPS[name]
    by_last_part: dict[str, list[str]] = {}
    for full in OPS:
        by_last_part.setdefault(full.rpartition(".")[2], []).append(full)
    last = name.rpartition(".")[2]
    # TensorFlow exports most of `tf.math` at the top level too.
    matches = by_last_part.get(name.removeprefix("math."), [])
    if len(matches) == 1:
        return OPS[matches[0]]
    if matches:
        raise UsageError(f"`{name}` could be {' or '.join(f'`{full}`' for full in matches)}.")
    close = difflib.get_close_matches(last, by_last_part, n=1)
    hint = f"; did you mean `{by_last_part[close[0]][0]}`?" if close else "."
    raise UsageError(f"no op is named `{name}`{hint}")
