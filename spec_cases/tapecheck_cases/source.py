"""From the function of a case to the text that travels to a subject."""

import ast
import builtins
import dis
import linecache
import textwrap
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FunctionType

from tapecheck_cases.errors import CaseError

_CONSTRUCTORS = {"tf.constant", "tf.Variable", "tf.zeros", "tf.ones", "jnp.array", "jnp.float32"}


def outside_names(function: FunctionType) -> set[str]:
    """The names that a function takes from its surroundings, which do not travel with it."""
    names = {*_globals_read(function.__code__), *function.__code__.co_freevars}
    return {
        name
        for name in names
        # pytest rewrites assertions with names such as `@py_builtins`, which are not in the text.
        if name.isidentifier() and (name in function.__globals__ or not hasattr(builtins, name))
    }


def _globals_read(code: CodeType) -> Iterator[str]:
    if dis.opmap["LOAD_GLOBAL"] in code.co_code[::2]:  # Most have none, and `dis` is slow.
        yield from (x.argval for x in dis.get_instructions(code) if x.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_read(constant)


def body_of(function: FunctionType) -> str:
    """The statements and comments after the docstring, not indented."""
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)
    definition = _definitions("".join(lines)).get(code.co_firstlineno)
    if definition is None:
        raise CaseError(f"the source of `{function.__name__}` cannot be read; define it in a file")
    statements = definition.body[ast.get_docstring(definition) is not None :] or [ast.Pass()]
    if not _can_be_moved(statements, lines):
        return "".join(ast.unparse(statement) + "\n" for statement in statements)
    start = _first_line(statements[0]) - 1
    while lines[start - 1].lstrip().startswith("#"):
        start -= 1
    return textwrap.dedent("".join(lines[start : definition.end_lineno]))


@lru_cache(maxsize=4)
def _definitions(text: str) -> dict[int, ast.FunctionDef]:
    found = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef))
    return {_first_line(node): node for node in found}


def _first_line(statement: ast.stmt) -> int:
    decorators = getattr(statement, "decorator_list", [])
    return int(decorators[0].lineno) if decorators else statement.lineno


def _can_be_moved(statements: list[ast.stmt], lines: list[str]) -> bool:
    """Whether these lines mean the same at any indentation, as a multi-line string does not."""
    if not hasattr(statements[0], "lineno"):
        return False
    margin = " " * statements[0].col_offset
    text = lines[_first_line(statements[0]) - 1 : statements[-1].end_lineno]
    return all(line.startswith(margin) or line.isspace() for line in text) and not any(
        isinstance(node, ast.Constant | ast.JoinedStr) and node.end_lineno != node.lineno
        for statement in statements
        for node in ast.walk(statement)
    )


def eager_program(body: str, library: str) -> str:
    return f"def program({library}):\n{textwrap.indent(body, '    ')}"


def compiled_program(body: str, library: str, mode: str) -> str:
    """The body under a tracing decorator.

    The tensors and variables that it starts by making stay outside and go in as arguments: a
    traced function may not make variables, and a compiler would fold constants away.
    """
    setup, names, rest = split_setup(body)
    arguments = ", ".join(names)
    traced = f"@{_decorator(mode, rest)}\ndef traced({arguments}):\n{textwrap.indent(rest, '    ')}"
    parts = [setup, traced, f"return traced({arguments})\n"]
    return eager_program("\n".join(part for part in parts if part), library)


def _decorator(mode: str, body: str) -> str:
    if mode == "jit":
        return "jax.jit"
    options = ["jit_compile=True"] if mode == "xla" else []
    # AutoGraph changes the class of some exceptions, so it is on only if it has work to do.
    control_flow = ast.If | ast.IfExp | ast.While | ast.For
    if not any(isinstance(node, control_flow) for node in ast.walk(ast.parse(body))):
        options.append("autograph=False")
    return f"tf.function({', '.join(options)})"


def split_setup(body: str) -> tuple[str, list[str], str]:
    """The opening lines that only make tensors and variables, their names, and the rest."""
    names: list[str] = []
    end = 0
    statements = ast.parse(body).body
    for statement, following in pairwise(statements):
        made = _made_by(statement)
        if not made or statement.end_lineno == following.lineno:
            break
        names += [name for name in made if name not in names]
        end = statement.end_lineno or statement.lineno
    lines = body.splitlines(keepends=True)
    return "".join(lines[:end]), names, "".join(lines[end:]).lstrip("\n")


def _made_by(statement: ast.stmt) -> list[str]:
    pairs = bindings(statement)
    made = [
        target.id
        for target, value in pairs
        if isinstance(target, ast.Name)
        and isinstance(value, ast.Call)
        and ast.unparse(value.func) in _CONSTRUCTORS
    ]
    return made if len(made) == len(pairs) else []


def bindings(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    """Each target of an assignment with its value, taking `a, b = 1, 2` apart."""
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            return list(zip(targets, values, strict=False))
        case ast.Assign([target], value):
            return [(target, value)]
    return []


def can_be_traced(body: str) -> bool:
    """False if the body reads a tensor's value in Python, or makes a variable on the way."""
    rest = ast.parse(split_setup(body)[2])
    called = [ast.unparse(node.func) for node in ast.walk(rest) if isinstance(node, ast.Call)]
    return not any(
        name in {"float", "tf.Variable"}
        or name.endswith((".numpy", ".item"))
        or name.startswith("tf.keras.")
        for name in called
    )
