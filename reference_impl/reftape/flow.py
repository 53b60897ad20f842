"""Control flow. Eagerly it is Python's own, so only what ran is recorded (FLOW-01)."""

from collections.abc import Callable
from typing import Any

import reftape.nest as nest
from reftape.door import convert_to_tensor
from reftape.ops.arrays import unstack
from reftape.tensor import Tensor, TensorLike
from reftape.variables import Variable


def cond(
    pred: TensorLike, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: Any = None
) -> Any:
    if not (callable(true_fn) and callable(false_fn)):
        raise TypeError("Both branches of cond must be functions.")
    return true_fn() if pred else false_fn()  # FLOW-02


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: TensorLike = None,
    name: str | None = None,
) -> Any:
    """Of the options only `maximum_iterations` has an effect outside a graph (FLOW-04)."""
    if not loop_vars:
        raise ValueError("while_loop needs at least one loop variable.")
    # A variable among them is read once, so the loop does not see later writes.
    state = nest.map_structure(lambda x: x.value() if isinstance(x, Variable) else x, loop_vars)
    trips = 0
    while cond(*state) and (maximum_iterations is None or trips < int(maximum_iterations)):
        state = body(*state)
        if not isinstance(state, list | tuple):
            state = (state,) if type(loop_vars) is tuple else [state]
        nest.assert_same_structure(list(loop_vars), list(state))
        trips += 1
    return nest.map_structure(convert_to_tensor, state)


def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    *,
    fn_output_signature: Any = None,
    name: str | None = None,
) -> Any:
    """Stack the results for each row. They have the dtypes of `elems`, unless others are named."""
    tensors = nest.map_structure(convert_to_tensor, elems)
    dtypes = fn_output_signature or dtype or nest.map_structure(lambda x: x.dtype, tensors)
    rows = zip(*map(unstack, nest.flatten(tensors)), strict=True)
    results = [fn(nest.pack_sequence_as(elems, row)) for row in rows]

    def stacked(dtype: Any, *column: TensorLike) -> Tensor:
        return convert_to_tensor(list(column), dtype)

    return nest.map_structure(stacked, dtypes, *results)
