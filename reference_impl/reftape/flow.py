"""Control flow. Eagerly it is Python's own, so only what ran is recorded (FLOW-01)."""

from collections.abc import Callable
from typing import Any

from reftape import nest
from reftape.conversion import convert_to_tensor
from reftape.ops.arrays import stack
from reftape.tensor import Tensor, TensorLike


def cond(
    pred: TensorLike, true_fn: Callable[[], Any], false_fn: Callable[[], Any], name: Any = None
) -> Any:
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
    state = loop_vars
    trips = 0
    while (maximum_iterations is None or trips < int(maximum_iterations)) and cond(*state):
        state = body(*state)
        if not isinstance(state, list | tuple):
            state = [state]
        nest.assert_same_structure(list(loop_vars), list(state))
        trips += 1
    return nest.map_structure(convert_to_tensor, state)


def map_fn(fn: Callable[[Tensor], TensorLike], elems: TensorLike) -> Tensor:
    return stack([fn(row) for row in convert_to_tensor(elems)])
