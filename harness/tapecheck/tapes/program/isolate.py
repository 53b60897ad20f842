"""One op of a program as a program of its own, to see whether the op is to blame."""

from collections.abc import Sequence

import numpy as np

from tapecheck.core.arrays import Array, Frozen, numpy_dtype
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import DTYPES, FORMS
from tapecheck.tapes.program.reference_run import ReferenceRun


def isolate(run: ReferenceRun, expression: s.Expression, methods: Sequence[str]) -> s.TapeCheck:
    """The op on the values that it had, differentiated by each method in turn.

    Cotangents and tangents are uneven, since ones hide a wrong softmax. With no methods, the
    program returns the op's value.
    """
    found = run.type_of(expression)
    assert found is not None
    names = list(dict.fromkeys(x for x in expression.operands if isinstance(x, str)))
    takes = FORMS[expression.form].takes
    leaves: dict[s.Leaf, Array] = {}
    fresh = {}
    for k, name in enumerate(names):
        is_variable = run.is_variable(name) and bool(takes)
        fresh[name] = f"{'v' if is_variable else 'x'}{k}"
        leaves[s.Leaf(fresh[name], "variable" if is_variable else "constant")] = run.values[name]
    sources = [leaf.name for leaf in leaves]
    nest = s.Group("list", tuple(sources)) if len(sources) > 1 else sources[0]

    def uneven(dtype: str, shape: tuple[int, ...]) -> str:
        values = 0.5 + (3 * np.arange(np.prod(shape, dtype=int)) + len(leaves)) % 7 / 4.1
        values = values * (1 + 0.5j if DTYPES[dtype] == "c" else 1)
        name = f"x{len(leaves)}"
        leaves[s.Leaf(name, "constant")] = values.reshape(shape).astype(numpy_dtype(dtype))
        return name

    statements: list[s.Statement] = [s.Apply("a0", s.renamed(expression, fresh))]
    target, like = "a0", found
    for level, method in enumerate(methods):
        tape, out = f"t{level}", f"g{level}"
        if level:
            statements.append(s.Pick(f"a{level}", f"g{level - 1}", 0))
            target, like = f"a{level}", run.layout(names[0])
        opening: list[s.Statement] = [s.NewTape(tape), s.Enter(tape), s.Watch(tape, nest)]
        call: s.Call
        if method == "jvp":
            tangents = [uneven(*run.layout(x)) for x in names]
            opening = [s.NewAccumulator(tape, nest, s.refilled(nest, tangents)), s.Enter(tape)]
            call = s.Jvp(out, tape, target)
        elif method == "gradient":
            is_inner = 0 < level < len(methods) - 1
            unconnected: s.Unconnected = "zero" if is_inner else "default"
            call = s.Gradient(out, tape, target, nest, uneven(*like), unconnected)
        else:
            call = s.Jacobian(out, tape, target, nest)
        statements = [*opening, *statements, s.Exit(tape), call]
    if not methods:
        statements.append(s.Show("a0"))
    program = s.Program(tuple(leaves), tuple(statements), run.placement)
    return s.TapeCheck(program, tuple(map(Frozen.of, leaves.values())))
