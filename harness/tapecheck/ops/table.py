"""Every op that can be probed."""

import difflib
import random
from collections.abc import Callable
from dataclasses import replace
from functools import cache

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
    kernels,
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
from tapecheck.ops.keras import arrays, elementwise, functions, layers, losses
from tapecheck.ops.minor import numpy_like, of_jax, of_keras, of_tensorflow
from tapecheck.ops.row import OPTIONS, Op
from tapecheck.ops.torch import functional, mathematics, tensors
from tapecheck.ops.torch import layers as torch_layers

_SECONDS_A_MINOR_ROW = 40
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
    "More transforms and matrix functions": spectra.ROWS,
    "TensorFlow's other kernels": kernels.ROWS,
    "JAX's primitives and transformations": jax_lax.ROWS,
    "JAX's libraries": jax_libraries.ROWS,
    "Keras's functions": elementwise.ROWS + arrays.ROWS + functions.ROWS,
    "Keras's losses": losses.ROWS,
    "Keras's layers": layers.ROWS,
    "PyTorch's layers": torch_layers.ROWS + functional.ROWS,
    "PyTorch's tensors": tensors.ROWS,
    "PyTorch's mathematics": mathematics.ROWS,
    "Other functions and options": [
        *(*numpy_like.ROWS, *of_tensorflow.ROWS, *of_jax.ROWS, *of_keras.ROWS)
    ],
}

OPS: dict[str, Op] = {}
for _family, _rows in _FAMILIES.items():
    for _op in _rows:
        # Where a function has a row already, a later one is for the options that that leaves alone.
        _name = _op.name + OPTIONS if _op.name in OPS else _op.name
        OPS[_name] = replace(_op, name=_name, family=_family)


def sampled(is_wanted: Callable[[Op], bool], seconds: float, seed: int) -> list[str]:
    """The ops for a run of so many seconds: all the usual ones, and a few of the minor ones."""
    wanted = list(filter(is_wanted, OPS.values()))
    minor = [op.name for op in wanted if op.is_minor]
    random.Random(seed).shuffle(minor)
    count = int(min(len(minor), seconds / _SECONDS_A_MINOR_ROW))
    return [op.name for op in wanted if not op.is_minor] + minor[:count]


@cache
def _ending_in(ending: str) -> list[Op]:
    return [op for op in OPS.values() if f".{op.name}".endswith(f".{ending}")]


def matching(name: str, is_preferred: Callable[[Op], bool] = lambda _: False) -> list[Op]:
    """The op with this full name, or else those whose names end so."""
    name = name.strip().removeprefix("tf.")
    # TensorFlow exports most of `tf.math` at the top level too.
    matches = _ending_in(name.removeprefix("math."))
    # `segment_sum` is the dense op that has a definition, whatever namesakes it has.
    tests = [is_preferred, lambda x: x.name == name, lambda x: not x.is_minor, lambda x: not x.home]
    for is_better in (*tests, _is_defined):
        matches = list(filter(is_better, matches)) or matches
    return matches


def _is_defined(op: Op) -> bool:
    return op.exact is not None


def resolve(name: str, is_preferred: Callable[[Op], bool] = lambda _: False) -> Op:
    if len(matches := matching(name, is_preferred)) == 1:
        return matches[0]
    if matches:
        raise UsageError(f"`{name}` could be {' or '.join(op.name for op in matches)}")
    by_last_part = {full.rpartition(".")[2]: full for full in reversed(OPS)}
    nearest = difflib.get_close_matches(name.rpartition(".")[2], by_last_part, n=1)
    advice = f"did you mean `{by_last_part[nearest[0]]}`?" if nearest else "see `tapecheck list`"
    raise UsageError(f"no op is named `{name}`; {advice}")
