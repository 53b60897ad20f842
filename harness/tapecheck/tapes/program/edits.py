"""Smaller programs that are near a given one. Some are invalid: the reference tells which.

`fuzz` shrinks by these edits, which need far fewer runs of the subject than Hypothesis does. That
matters most when a run compiles, crashes or hangs. `benchmarks/shrinking.py` measures each.
"""

from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from tapecheck.core.arrays import Array, Frozen, widened
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import FORMS
from tapecheck.tapes.program.reference_run import ReferenceRun

Edit = Callable[[ReferenceRun], Iterator[s.TapeCheck]]
_Leaves = Sequence[tuple[s.Leaf, Array]]

_SIMPLEST_FORM = next(iter(FORMS))
_SPARE_NAME = "a9999"


def rebuilt(
    run: ReferenceRun,
    statements: Sequence[s.Statement] | None = None,
    leaves: _Leaves | None = None,
) -> s.TapeCheck:
    """A check with these parts, less whatever mentions a lost name, and less unused leaves."""
    leaves = _leaves(run) if leaves is None else leaves
    known = {leaf.name for leaf, _ in leaves}
    kept = []
    for statement in run.statements if statements is None else statements:
        statement = _keeping(statement, known)
        if known.issuperset(s.used(statement)):
            kept.append(statement)
            known.add(s.defined(statement) or "")
    used = {name for statement in kept for name in s.used(statement)}
    leaves = [(leaf, value) for leaf, value in leaves if leaf.name in used]
    program = s.Program(tuple(leaf for leaf, _ in leaves), tuple(kept), run.placement)
    return s.TapeCheck(program, tuple(Frozen.of(value) for _, value in leaves))


def _leaves(run: ReferenceRun) -> list[tuple[s.Leaf, Array]]:
    return list(zip(run.leaves, run.inputs, strict=True))


def _keeping(statement: s.Statement, known: Collection[str]) -> s.Statement:
    def keep(nest: s.Nest) -> s.Nest:
        if isinstance(nest, str):
            return nest
        items = (keep(item) for item in nest.items if not isinstance(item, str) or item in known)
        kept = replace(nest, items=tuple(items))
        return kept if s.members(kept) else nest

    match statement:
        case s.Watch():
            return replace(statement, watched=keep(statement.watched))
        case s.Gradient(seeds=None):
            return replace(
                statement, targets=keep(statement.targets), sources=keep(statement.sources)
            )
        case s.Gradient() | s.Jacobian():
            return replace(statement, sources=keep(statement.sources))
        case _:
            return statement


def through(run: ReferenceRun, result: int) -> s.TapeCheck:
    """The program up to one of its results, with its blocks then closed."""
    end = run.steps.index(run.results[result]) + 1
    statements = list(run.statements[:end])
    closers: list[s.Statement] = []
    for statement in statements:
        if isinstance(statement, s.Enter | s.Pause):
            closers.append((s.Exit if isinstance(statement, s.Enter) else s.Resume)(statement.tape))
        elif isinstance(statement, s.Exit | s.Resume):
            closers.remove(type(statement)(statement.tape))
    return rebuilt(run, [*statements, *reversed(closers)])


def renumbered(check: s.TapeCheck) -> s.TapeCheck:
    """The same program with each letter's names counted from zero."""
    program = check.program
    names: dict[str, str] = {}
    defined = [*(leaf.name for leaf in program.leaves), *map(s.defined, program.statements)]
    for name in filter(None, defined):
        names[name] = f"{name[0]}{sum(other[0] == name[0] for other in names)}"
    leaves, statements = s.renamed((program.leaves, program.statements), names)
    return replace(check, program=replace(program, leaves=leaves, statements=statements))


def _cuts(run: ReferenceRun) -> Iterator[s.TapeCheck]:
    for result in range(len(run.results) - 1):
        yield through(run, result)
    statements = run.statements
    # A crash or a hang may need no tape at all.
    ops = [statement for statement in statements if isinstance(statement, s.Computation)]
    if ops:
        yield rebuilt(run, [*ops, s.Show(ops[-1].out)])
    for is_spared in (s.Result, ()):
        needed: set[str | None] = {s.defined(run.results[-1].statement), None}
        alive: list[s.Statement] = []
        for statement in reversed(statements):
            is_dead = isinstance(statement, s.Computation | s.Pick | s.Result)
            if not is_dead or isinstance(statement, is_spared) or s.defined(statement) in needed:
                alive.append(statement)
                needed.update(s.used(statement))
        yield rebuilt(run, alive[::-1])


_PARTNERS: dict[type, type] = {s.Enter: s.Exit, s.Exit: s.Enter, s.Pause: s.Resume}


def _deletions(run: ReferenceRun) -> Iterator[s.TapeCheck]:
    statements = run.statements
    for index, statement in reversed(list(enumerate(statements))):
        doomed = {index}
        if isinstance(statement, s.Enter | s.Exit | s.Pause):
            partners = (
                later
                for later, other in enumerate(statements[index:], index)
                if isinstance(other, _PARTNERS[type(statement)]) and statement.tape in s.used(other)
            )
            doomed.add(next(partners, index))
        yield rebuilt(run, [other for k, other in enumerate(statements) if k not in doomed])
    for leaf in run.leaves:
        yield rebuilt(run, leaves=[pair for pair in _leaves(run) if pair[0] != leaf])


def _bypasses(run: ReferenceRun) -> Iterator[s.TapeCheck]:
    """A value gives way to one that it was made from, or to an input."""
    statements = run.statements
    for statement in reversed(statements):
        out = s.defined(statement)
        if out not in run.values:
            continue
        others = tuple(other for other in statements if other is not statement)
        for name in dict.fromkeys(s.used(statement)):
            if name in run.values:
                yield rebuilt(run, s.renamed(others, {out: name}))
        for leaf in (s.Leaf(f"x{out[1:]}", "constant"), s.Leaf(f"v{out[1:]}", "variable")):
            leaves = [*_leaves(run), (leaf, run.values[out])]
            if np.isfinite(run.values[out]).all():
                yield rebuilt(run, s.renamed(others, {out: leaf.name}), leaves)


def _merges(run: ReferenceRun) -> Iterator[s.TapeCheck]:
    """One leaf does the work of two, or a variable does that of a watched constant."""
    statements = run.statements
    for leaf in run.leaves:
        for other in run.leaves:
            if other != leaf:
                yield rebuilt(run, s.renamed(statements, {leaf.name: other.name}))
        variable = s.Leaf(f"v{leaf.name[1:]}", "variable")
        leaves = [(variable if one == leaf else one, value) for one, value in _leaves(run)]
        unwatched = tuple(
            x for x in statements if not (isinstance(x, s.Watch) and x.watched == leaf.name)
        )
        unwatched = s.renamed(unwatched, {leaf.name: variable.name})
        yield rebuilt(run, unwatched, leaves)
        yield rebuilt(run, list(_through_a_read(unwatched, variable.name)), leaves)


def _through_a_read(statements: Sequence[s.Statement], variable: str) -> Iterator[s.Statement]:
    """Some ops take no variable, and one read of it may still be shorter than several watches."""
    is_read = False
    for statement in statements:
        if isinstance(statement, s.Computation) and variable in s.used(statement):
            if not is_read:
                yield s.Apply(_SPARE_NAME, s.Expression("tf.identity({0})", (variable,)))
            is_read = True
            statement = s.renamed(statement, {variable: _SPARE_NAME})
        yield statement


def _rewrites(run: ReferenceRun) -> Iterator[s.TapeCheck]:
    statements = run.statements
    for index, statement in reversed(list(enumerate(statements))):
        for simpler in _simpler(statement, run):
            if simpler != statement:
                yield rebuilt(run, [*statements[:index], simpler, *statements[index + 1 :]])


def _simpler(statement: s.Statement, run: ReferenceRun) -> Iterator[s.Statement]:
    if isinstance(statement, s.Call):
        yield replace(statement, unconnected="default")
    match statement:
        case s.Apply(out, expression):
            names = [x for x in expression.operands if isinstance(x, str)]
            for name in names:
                yield s.Apply(
                    out, s.Expression(expression.form, (name,) * len(expression.operands))
                )
                yield s.Apply(out, s.Expression(_SIMPLEST_FORM, (name, names[-1])))
        case s.Branch(out, _, then, otherwise):
            yield from (s.Apply(out, then), s.Apply(out, otherwise))
            yield from (replace(statement, otherwise=then), replace(statement, then=otherwise))
        case s.Loop(out, body, trips):
            yield from (s.Apply(out, body), replace(statement, trips=max(1, trips // 2)))
            yield replace(statement, carries_both=False)
        case s.Assign():
            yield replace(statement, method="assign")
            yield from (replace(statement, value=leaf.name) for leaf in run.leaves)
        case s.Role(_, variables):
            for k in range(len(variables)):
                yield replace(statement, variables=variables[:k] + variables[k + 1 :])
        case s.NewTape():
            yield replace(statement, persistent=False)
            yield replace(statement, watch_accessed_variables=True)
        case s.NewAccumulator(out, primals, tangents):
            for pair in zip(s.members(primals), s.members(tangents), strict=True):
                yield s.NewAccumulator(out, *pair)
        case s.Show():
            yield from map(s.Show, run.values)
        case s.Exit():
            yield replace(statement, abrupt=False)
        case s.Watch(tape, watched):
            yield from (s.Watch(tape, nest) for nest in _smaller(watched))
        case s.Gradient() | s.Jacobian() | s.Jvp():
            yield from _simpler_calls(statement, run)


def _simpler_calls(call: s.Call, run: ReferenceRun) -> Iterator[s.Call]:
    if isinstance(call, s.Jacobian):
        yield s.Gradient(call.out, call.tape, call.targets, call.sources, None, call.unconnected)
        yield from (replace(call, batch=False), replace(call, pfor=True))
    if isinstance(call, s.Gradient):
        yield replace(call, named=False)
    if isinstance(call, s.Gradient) and call.seeds is not None:
        yield replace(call, seeds=None)
        seeds = dict(zip(s.members(call.targets), s.members(call.seeds), strict=True))
        for nest in _smaller(call.targets):
            yield replace(call, targets=nest, seeds=s.renamed(nest, seeds))
    else:
        yield from (replace(call, targets=nest) for nest in _smaller(call.targets))
    if not isinstance(call, s.Jvp):
        yield from (replace(call, sources=nest) for nest in _smaller(call.sources))
        # A call that only has to be counted can be about anything.
        first = run.leaves[0].name
        variables = [name for name in s.members(call.targets) if run.is_variable(name)]
        for name in run.makers if variables else ():
            yield replace(call, targets=s.renamed(call.targets, dict.fromkeys(variables, name)))
        yield s.Gradient(call.out, call.tape, next(iter(run.makers), first), first)


def _smaller(nest: s.Nest) -> Iterator[s.Nest]:
    if isinstance(nest, str):
        return
    yield from dict.fromkeys(s.members(nest))
    yield from (item for item in nest.items if not isinstance(item, str))
    for k, item in enumerate(nest.items):
        before, after = nest.items[:k], nest.items[k + 1 :]
        yield replace(nest, items=before + after)
        yield from (replace(nest, items=(*before, part, *after)) for part in _smaller(item))
    yield replace(nest, kind="list")


def _plainer_inputs(run: ReferenceRun) -> Iterator[s.TapeCheck]:
    changes: tuple[Callable[[Array], Array], ...] = (
        lambda x: x.ravel()[0] if x.size else x,
        lambda x: x[0] if x.ndim and len(x) else x,
        lambda x: x[(slice(2),) * x.ndim],
        lambda x: x.real.astype(np.float32) if x.dtype.kind not in "ib" else x,
        lambda x: np.arange(2, 2 + x.size).reshape(x.shape).astype(x.dtype),
        lambda x: np.round(widened(x)).astype(x.dtype),
        lambda x: np.round(widened(x), 1).astype(x.dtype),
    )
    for change in changes:
        for chosen in (run.leaves, *([leaf] for leaf in run.leaves)):
            leaves = [(x, np.asarray(change(v)) if x in chosen else v) for x, v in _leaves(run)]
            yield rebuilt(run, leaves=leaves)


# The boldest come first.
EDITS: tuple[Edit, ...] = (_cuts, _deletions, _bypasses, _rewrites, _merges, _plainer_inputs)
