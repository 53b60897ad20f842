"""Shape rules for products."""

import string

from tapecheck.ops.arguments import ABSENT
from tapecheck.ops.call import Call, Shape
from tapecheck.ops.shape_rule import CallChoices, broadcast_to_it, giving, resized, shape_rule


@shape_rule(2)
def plain_matmul(choose: CallChoices, shape: Shape) -> Call:
    *batch, rows, inner = shape
    columns = choose.width(inner)
    other = (*broadcast_to_it(choose, tuple(batch)), inner, columns)
    return giving((*batch, rows, columns), shape, other)


def _swapped(shape: Shape) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2])


@shape_rule(2)
def matmul(choose: CallChoices, shape: Shape) -> Call:
    left, right = (choose.of((None, None, f"transpose_{x}", f"adjoint_{x}")) for x in "ab")
    call = plain_matmul.draw(choose, _swapped(shape) if left else shape)
    other = _swapped(call.shapes[1]) if right else call.shapes[1]
    return Call((shape, other), dict.fromkeys(filter(None, [left, right]), True), call.results)


@shape_rule(2)
def matvec(choose: CallChoices, shape: Shape) -> Call:
    return giving(shape[:-1], shape, (*broadcast_to_it(choose, shape[:-2]), shape[-1]))


@shape_rule()
def tensordot(choose: CallChoices, shape: Shape) -> Call:
    summed = choose.order(len(shape))[: choose.number(1, min(len(shape), 2))]
    width = choose.width(shape[summed[0]])
    kept = [size for axis, size in enumerate(shape) if axis not in summed]
    other = (width, *(shape[axis] for axis in summed))
    return giving((*kept, width), shape, other, axes=[summed, list(range(1, len(other)))])


@shape_rule(1, 4)
def einsum(choose: CallChoices, shape: Shape) -> Call:
    """The second operand shares some axes and has one of its own. Any of them may be summed."""
    own = string.ascii_lowercase[: len(shape)]
    sizes = {**dict(zip(own, shape, strict=True)), "z": choose.width(shape[-1])}
    other = [*(own[k] for k in choose.order(len(own))[: choose.number(1, len(own))]), "z"]
    names = list(sizes)
    kept = [names[k] for k in choose.order(len(names))[choose.number(1, len(names)) :]]
    equation = f"{own},{''.join(other)}->{''.join(kept)}"
    second, result = (tuple(sizes[name] for name in axes) for axes in (other, kept))
    return giving(result, shape, second, ABSENT, equation=equation)


@shape_rule(2)
def dense(choose: CallChoices, shape: Shape) -> Call:
    units = choose.width(shape[-1])
    return giving(resized(shape, -1, units), shape, units=units)


@shape_rule(3, 3)
def recurrent(choose: CallChoices, shape: Shape) -> Call:
    units, is_whole = choose.width(shape[-1]), choose.of((None, True))
    result = (*shape[: 2 if is_whole else 1], units)
    return giving(result, shape, units=units, return_sequences=is_whole)
