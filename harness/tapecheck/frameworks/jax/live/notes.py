"""The gradients that a step takes, noted in its trace.

JAX keeps no record of what was differentiated: it leaves only the result's equations. So while we
trace, each function that is differentiated is also traced plainly, and a note names its ends.
"""

import itertools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import api, debugging
from jax._src.core import jaxprs_in_params
from jax._src.interpreters import ad, batching, mlir
from jax._src.interpreters import partial_eval as pe
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend import core

from tapecheck.core.arrays import Array

SOURCE = "tapecheck_source"
"""The scope of the equations that hand the sources to a plain copy."""

ASKED, GIVEN = core.Primitive("tapecheck_asked"), core.Primitive("tapecheck_given")
"""One takes the sources, targets and cotangents. The other hands on the gradients."""

_THREAD = threading.local()


@dataclass(eq=False)
class Note:
    names: Sequence[str]
    shapes: Sequence[tuple[int, ...]]
    targets: int = 0
    is_outer: bool = True
    """Whether it is taken in reverse mode, and inside no other."""
    is_of_a_loss: bool = False
    heard: list[list[Array]] = field(default_factory=list)
    """The gradients, each time that a run of the trace has passed here."""

    @property
    def could_train(self) -> bool:
        return self.is_outer and (self.is_of_a_loss or len(self.names) > 1)


@contextmanager
def noting(met: list[Note], scope: str = "") -> Iterator[None]:
    """`met` is for a trace that fails. Within one `scope`, JAX may use a trace again."""
    swaps: dict[int, Any] = {id(api.vjp): _vjp, id(api._jvp): _jvp, id(api.linearize): _jvp}
    with ExitStack() as patches:
        for module in list(sys.modules.values()):
            for name in ("vjp", "_jvp", "linearize"):
                if swap := swaps.get(id(real := getattr(module, "__dict__", {}).get(name))):
                    patches.enter_context(mock.patch.object(module, name, _instead(real, swap)))
        patches.enter_context(_within(met, scope))
        yield


def equations(jaxpr: Any) -> Iterator[Any]:
    for eqn in jaxpr.eqns:
        yield eqn
        for inner in jaxprs_in_params(eqn.params):
            yield from equations(inner)


def notes_in(jaxpr: Any, primitive: Any) -> list[Note]:
    found = (eqn.params["note"] for eqn in equations(jaxpr) if eqn.primitive is primitive)
    return list(dict.fromkeys(found))


def pruned(jaxpr: Any, outputs: Sequence[bool]) -> Any:
    """Only what leads to those outputs, or to something that a gradient is taken of."""
    try:
        _THREAD.is_pruning = True
        with set_xla_metadata(tapecheck="pruned"):
            return pe.dce_jaxpr(jaxpr, outputs, instantiate=True)[0]
    finally:
        _THREAD.is_pruning = False


def given(tree: Any, note: Note) -> Any:
    floats, rebuild = _split(tree, _is_float)
    return rebuild(GIVEN.bind(*floats, note=note))


@contextmanager
def _within(met: list[Note] | None, scope: str) -> Iterator[None]:
    """The metadata is a key of JAX's caches, so a trace with notes never serves the user."""
    before = getattr(_THREAD, "state", (None, ""))
    try:
        _THREAD.state = met, scope
        with set_xla_metadata(tapecheck=f"{met is None}{scope}"):
            yield
    finally:
        _THREAD.state = before


def _instead(real: Any, swap: Callable[..., Any]) -> Callable[..., Any]:
    def either(*args: Any, **kwargs: Any) -> Any:
        if getattr(_THREAD, "state", (None,))[0] is None:
            return real(*args, **kwargs)
        return swap(real, *args, **kwargs)

    return either


def _vjp(vjp: Any, fun: Any, *primals: Any, **options: Any) -> Any:
    note, again, ends = _copied(fun, primals, options.get("has_aux", False), is_reverse=True)
    with _within(None, ""):
        result, pull_back, *aux = vjp(again, *primals, **options)

    def noted(pull_back: Any, ends: Sequence[Any], cotangents: Any) -> Any:
        ASKED.bind(*ends, *_split(cotangents, _is_float)[0], note=note)
        with _within(None, ""):
            gradients = pull_back(cotangents)
        return given(gradients, note) if note.is_outer else gradients

    return result, jax.tree_util.Partial(noted, pull_back, ends), *aux


def _jvp(jvp: Any, fun: Any, *args: Any, has_aux: bool = False) -> Any:
    primals = args[0] if jvp.__name__ == "_jvp" else args
    note, again, ends = _copied(fun, primals, has_aux, is_reverse=False)
    ASKED.bind(*ends, note=note)
    with _within(None, ""):
        return jvp(again, *args, has_aux=has_aux)


def _copied(
    fun: Any, primals: Sequence[Any], has_aux: bool, *, is_reverse: bool
) -> tuple[Note, Callable[..., Any], list[Any]]:
    """The function runs once, since it may count or draw. Its trace then stands in for it."""
    met, scope = _THREAD.state
    sources, with_sources = _split(tuple(primals), _is_float)
    paths = jax.tree_util.tree_leaves_with_path(primals[0] if len(primals) == 1 else primals)
    names = [jax.tree_util.keystr(path) or "weights" for path, x in paths if _is_float(x)]
    note = Note(names, [jnp.shape(x) for x in sources], is_outer=is_reverse and "/" not in scope)
    met.append(note)
    rebuilds = []

    def flat(*values: Any) -> list[Any]:
        with _within(met, f"{scope}/"):
            arrays, rebuild = _split(fun(*with_sources(values)), lambda y: isinstance(y, jax.Array))
        rebuilds.append(rebuild)
        return arrays

    run = core.jaxpr_as_fun(jax.make_jaxpr(flat)(*sources))
    with jax.named_scope(SOURCE):
        sources = [jax.lax.stop_gradient(jnp.asarray(x)) for x in sources]
    result = rebuilds[0](run(*sources))
    targets, _ = _split(result[0] if has_aux else result, _is_float)
    note.targets, note.is_of_a_loss = len(targets), [jnp.shape(y) for y in targets] == [()]
    return note, lambda *xs: rebuilds[0](run(*_split(xs, _is_float)[0])), [*sources, *targets]


def _split(tree: Any, is_kept: Callable[[Any], bool]) -> tuple[list[Any], Callable[..., Any]]:
    """Some leaves, and the means to put others in their places."""
    leaves, form = jax.tree.flatten(tree)
    marks = list(map(is_kept, leaves))

    def rebuild(values: Sequence[Any]) -> Any:
        rest = iter(values)
        return form.unflatten(next(rest) if m else x for x, m in zip(leaves, marks, strict=True))

    return list(itertools.compress(leaves, marks)), rebuild


def _is_float(leaf: Any) -> bool:
    is_array = hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jnp.inexact)
    return is_array or isinstance(leaf, float | complex)


def _hear(*gradients: Any, note: Note) -> Sequence[Any]:
    jax.debug.callback(lambda *xs: note.heard.append([np.array(x) for x in xs]), *gradients)
    return gradients


def _batched_asked(axis: Any, args: Sequence[Any], dims: Sequence[Any], *, note: Note) -> Any:
    """The sum over the batch. A source must stay the very value that the plain copy took."""
    count, note.is_of_a_loss = len(note.names), False
    ends = [
        _batch_first(x, dim, axis.size) for x, dim in zip(args[count:], dims[count:], strict=True)
    ]
    return ASKED.bind(*args[:count], *ends, note=note), []


def _batched_given(axis: Any, args: Sequence[Any], dims: Sequence[Any], *, note: Note) -> Any:
    ends = [_batch_first(x, dim, axis.size) for x, dim in zip(args, dims, strict=True)]
    return GIVEN.bind(*ends, note=note), [0] * len(ends)


def _batch_first(x: Any, dim: int | None, size: int) -> Any:
    return jax.lax.broadcast(x, (size,)) if dim is None else jnp.moveaxis(x, dim, 0)


def _prune(used: Sequence[bool], *rest: Any) -> Any:
    """We record what is asked, and a run that JAX compiles hears what is given."""
    eqn, is_ours = rest[-1], getattr(_THREAD, "is_pruning", False)
    is_kept = is_ours if eqn.primitive is ASKED else not is_ours or any(used)
    return [is_kept] * len(eqn.invars), eqn if is_kept else None


def _define(primitive: Any, run: Callable[..., Any], batched: Callable[..., Any]) -> None:
    def passed(values: Sequence[Any]) -> list[Any]:
        return list(values) if primitive is GIVEN else []

    def batch(axis: Any, args: Sequence[Any], dims: Sequence[Any], *, note: Note) -> Any:
        if all(dim is None for dim in dims):
            return primitive.bind(*args, note=note), passed(dims)
        return batched(axis, args, dims, note=note)

    primitive.multiple_results = True
    primitive.def_impl(run)
    primitive.def_effectful_abstract_eval(lambda *xs, note: (passed(xs), {debugging.debug_effect}))
    mlir.register_lowering(primitive, mlir.lower_fun(run, multiple_results=True))
    ad.primitive_jvps[primitive] = lambda xs, tangents, note: (passed(xs), passed(tangents))
    batching.fancy_primitive_batchers[primitive] = batch
    pe.dce_rules[primitive] = _prune


_define(ASKED, lambda *_, note: [], _batched_asked)
_define(GIVEN, _hear, _batched_given)
