"""Every op that can be probed."""

import difflib
from dataclasses import replace

from tapecheck.core.errors import UsageError
from tapecheck.ops import (
    activations,
    control,
    convolution,
    core,
    elementary,
    factorisations,
    images,
    indexing,
    jax_lax,
    jax_libraries,
    linalg,
    networks,
    reductions,
    segments,
    shapes,
    signal,
    sparse,
    special,
    spectra,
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
    "Sparse and ragged": sparse.ROWS,
    "Control flow and sampling": control.ROWS,
    "Colours, crops and warps": images.ROWS,
    "More layers and losses": networks.ROWS,
    "More transforms and matrix functions": spectra.SIGNAL_ROWS + spectra.LINALG_ROWS,
    "JAX's primitives and transformations": jax_lax.ROWS,
    "JAX's libraries": jax_libraries.ROWS,
}

OPS: dict[str, Op] = {
    op.name: replace(op, family=family) for family, rows in _FAMILIES.items() for op in rows
}


def resolve(name: str) -> Op:
    """The op with this full name, or the only one whose name ends with this part."""
    name = name.removeprefix("tf.")
    for full in (name, f"jax.{name}", name.replace("jnp.", "jax.numpy.")):
        if full in OPS:
            return OPS[full]
    by_last_part: dict[str, list[str]] = {}
    for full in OPS:
        by_last_part.setdefault(full.rpartition(".")[2], []).append(full)
    last = name.rpartition(".")[2]
    # TensorFlow exports most of `tf.math` at the top level too.
    matches = by_last_part.get(name.removeprefix("math."), [])
    # `segment_sum` is the dense op that has a definition, whatever sparse or JAX twins it has.
    matches = [full for full in matches if OPS[full].exact] or matches
    if len(matches) == 1:
        return OPS[matches[0]]
    if matches:
        raise UsageError(f"`{name}` could be {' or '.join(f'`{full}`' for full in matches)}.")
    close = difflib.get_close_matches(last, by_last_part, n=1)
    hint = f"; did you mean `{by_last_part[close[0]][0]}`?" if close else "."
    raise UsageError(f"no op is named `{name}`{hint}")
