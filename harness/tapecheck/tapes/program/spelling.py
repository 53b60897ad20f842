"""One statement in TensorFlow's words, and what a subject needs in order to run it."""

from collections.abc import Callable, Iterator, Mapping
from typing import assert_never

from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import FORMS, Shape
from tapecheck.tapes.program.misuses import MISUSES
from tapecheck.tapes.program.state import ProgramState


def nest_text(nest: s.Nest, text: Callable[[str], str] = str) -> str:
    if isinstance(nest, str):
        return text(nest)
    items = [nest_text(item, text) for item in nest.items]
    match nest.kind:
        case "list":
            return f"[{', '.join(items)}]"
        case "tuple":
            return f"({', '.join(items)}{',' if len(items) == 1 else ''})"
        case "dict":
            pairs = (f'"{key}": {item}' for key, item in zip(s.KEYS, items, strict=False))
            return f"{{{', '.join(pairs)}}}"


def expression_text(expression: s.Expression) -> str:
    return FORMS[expression.form].tf.format(*expression.operands)


def condition_text(name: str, shape: Shape) -> str:
    first = f"[{', '.join('0' * len(shape))}]" if shape else ""
    return f"{name}{first} > 0"


def subscripts(call: s.Call, index: int) -> str:
    return "".join(f"[{key!r}]" for key in s.paths(s.mirrored(call))[index]).replace("'", '"')


def leaf_text(leaf: s.Leaf) -> str:
    maker = "constant" if leaf.kind == "constant" else "Variable"
    options = ", trainable=False" if leaf.kind == "frozen" else ""
    return f"{leaf.name} = tf.{maker}({leaf.name}{options})"


def constructor_text(statement: s.Recorder) -> str:
    if isinstance(statement, s.NewAccumulator):
        arguments = f"{nest_text(statement.primals)}, {nest_text(statement.tangents)}"
        return f"tf.autodiff.ForwardAccumulator({arguments})"
    return f"tf.GradientTape({_keywords(_options(statement))})"


def statement_lines(statement: s.Statement, run: ProgramState, *, note: bool = False) -> list[str]:
    """A statement by itself, so with blocks as calls of `__enter__` and `__exit__`."""

    def bind(out: str, value: str) -> str:
        return f'{out} = note("{out}", {value})' if note else f"{out} = {value}"

    match statement:
        case s.Apply(out, expression):
            return [bind(out, expression_text(expression))]
        case s.Branch(out, condition, then, otherwise, graph):
            test = condition_text(condition, run.shape(condition))
            yes, no = expression_text(then), expression_text(otherwise)
            choice = f"tf.cond({test}, lambda: {yes}, lambda: {no})"
            return [bind(out, choice if graph else f"{yes} if {test} else {no}")]
        case s.Loop(out, body, trips, graph, carries_both):
            start, *others = body.operands
            step = expression_text(s.Expression(body.form, (out, *others)))
            if not graph:
                lines = [f"{out} = {start}", f"for _ in range({trips}):", f"    {out} = {step}"]
                return [*lines, bind(out, out)] if note else lines
            arguments = f"lambda _: True, lambda {out}: [{step}], [{start}]"
            if carries_both:
                both = f"lambda {out}, {others[0]}: [{step}, {others[0]}], [{start}, {others[0]}]"
                arguments = f"lambda *_: True, {both}"
            return [bind(out, f"tf.while_loop({arguments}, maximum_iterations={trips})[0]")]
        case s.NewVariable(out, initial):
            return [f"{out} = tf.Variable({initial})"]
        case s.Assign(variable, method, value):
            return [f"{variable}.{method}({value})"]
        case s.Role(out, variables):
            return [f"{out} = {variables[0]}"]
        case s.NewTape(out) | s.NewAccumulator(out):
            return [f"{out} = {constructor_text(statement)}"]
        case s.Enter(tape):
            return [f"{tape}.__enter__()"]
        case s.Exit(tape, abrupt):
            reason = "KeyError, KeyError(), None" if abrupt else "None, None, None"
            return [f"{tape}.__exit__({reason})"]
        case s.Pause(tape):
            return [f"({tape}_pause := {tape}.stop_recording()).__enter__()"]
        case s.Resume(tape):
            return [f"{tape}_pause.__exit__(None, None, None)"]
        case s.Reset(tape):
            return [f"{tape}.reset()"]
        case s.Watch(tape, watched):
            return [f"{tape}.watch({nest_text(watched)})"]
        case s.Gradient() | s.Jacobian() | s.Jvp():
            return [f"{statement.out} = {_call_text(statement)}"]
        case s.Pick(out, call, index):
            return [f"{out} = tf.convert_to_tensor({call}{subscripts(run.calls[call], index)})"]
        case s.Watched(out, tape):
            return [f"{out} = {tape}.watched_variables()"]
        case s.Show():
            return []
        case s.Refused(out, name, tape, tensor):
            misuse = MISUSES[name]
            return [
                "try:",
                f"    {misuse.call.format(t=tape, x=tensor)}",
                f'    {out} = "no exception"',
                f"except {misuse.error}:",
                f'    {out} = "{misuse.error}"',
            ]
        case _:
            assert_never(statement)


def method_of(call: s.Call) -> str:
    match call:
        case s.Gradient():
            return "gradient"
        case s.Jacobian():
            return "batch_jacobian" if call.batch else "jacobian"
        case s.Jvp():
            return "jvp"


def _call_text(call: s.Call) -> str:
    nests = [call.targets] if isinstance(call, s.Jvp) else [call.targets, call.sources]
    texts, ending = list(map(nest_text, nests)), ""
    if isinstance(call, s.Gradient) and call.named:
        texts[1], ending = f"named({texts[1]})", "._asdict()"
    arguments = filter(None, [*texts, _keywords(_options(call))])
    return f"{call.tape}.{method_of(call)}({', '.join(arguments)}){ending}"


def _options(statement: s.NewTape | s.Call) -> dict[str, str]:
    """The keyword arguments that differ from their defaults."""
    options = {}
    if isinstance(statement, s.NewTape):
        if statement.persistent:
            options["persistent"] = "True"
        if not statement.watch_accessed_variables:
            options["watch_accessed_variables"] = "False"
        return options
    if isinstance(statement, s.Gradient) and statement.seeds is not None:
        options["output_gradients"] = nest_text(statement.seeds)
    if isinstance(statement, s.Jacobian) and not statement.pfor:
        options["experimental_use_pfor"] = "False"
    if statement.unconnected.isupper():
        options["unconnected_gradients"] = f"tf.UnconnectedGradients.{statement.unconnected}"
    elif statement.unconnected != "default":
        options["unconnected_gradients"] = f'"{statement.unconnected}"'
    return options


def _keywords(options: Mapping[str, str]) -> str:
    return ", ".join(f"{keyword}={value}" for keyword, value in options.items())


LEAF_NEEDS = {"constant": "constant", "variable": "Variable", "frozen": "Variable(trainable)"}
BRANCH_NEEDS = ("Tensor.__gt__", "Tensor.__getitem__")
ACCUMULATOR = "autodiff.ForwardAccumulator"
# What a statement needs, whatever its arguments are.
_NEEDS: dict[type, str] = {
    s.NewVariable: "Variable",
    s.NewTape: "GradientTape",
    s.NewAccumulator: ACCUMULATOR,
    s.Pause: "GradientTape.stop_recording",
    s.Reset: "GradientTape.reset",
    s.Watch: "GradientTape.watch",
    s.Refused: "GradientTape.watch",
    s.Watched: "GradientTape.watched_variables",
    s.Pick: "convert_to_tensor",
}


def expression_needs(expression: s.Expression) -> Iterator[str]:
    form = FORMS[expression.form]
    yield from form.needs
    if not isinstance(expression.operands[0], str):
        yield from (f"Tensor.__r{name}__" for name in form.operators)


def statement_needs(statement: s.Statement) -> Iterator[str]:
    for expression in s.expressions(statement):
        yield from expression_needs(expression)
    if need := _NEEDS.get(type(statement)):
        yield need
    match statement:
        case s.Branch(graph=graph):
            yield from (*BRANCH_NEEDS, "cond") if graph else BRANCH_NEEDS
        case s.Loop(graph=True):
            yield "while_loop(maximum_iterations)"
        case s.Assign(method=method):
            yield f"Variable.{method}"
        case s.NewTape():
            yield from (f"GradientTape({keyword})" for keyword in _options(statement))
        case s.Gradient() | s.Jacobian() | s.Jvp():
            owner = ACCUMULATOR if isinstance(statement, s.Jvp) else "GradientTape"
            call = f"{owner}.{method_of(statement)}"
            yield call
            yield from (f"{call}({keyword})" for keyword in _options(statement))
            if statement.unconnected.isupper():
                yield "UnconnectedGradients"
            if isinstance(statement, s.Gradient) and statement.named:
                yield "nest.map_structure"  # Nothing else tells that a tape knows named tuples.
        case s.Refused(misuse=name):
            yield from MISUSES[name].needs
