"""What a case needs of a subject, read off its source.

Python has no types to read, so whatever is not plainly a variable or a Python value is taken for a
tensor. That can only ask for too much, which makes a case unsupported and never makes it fail.
"""

import ast
from collections.abc import Iterator

from tapecheck_cases.source import bindings

_OWNERS = {
    "GradientTape": {
        "batch_jacobian",
        "gradient",
        "jacobian",
        "reset",
        "stop_recording",
        "watch",
        "watched_variables",
    },
    "Variable": {"assign", "assign_add", "assign_sub", "read_value", "sparse_read"},
    "Tensor": {"dtype", "numpy", "shape"},
}
_OWNER_OF = {attribute: owner for owner, attributes in _OWNERS.items() for attribute in attributes}
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Lt: "lt",
    ast.LtE: "le",
}
_BUILTINS = {
    "float": ["float"],
    "int": ["int"],
    "abs": ["abs"],
    "max": ["gt", "bool"],
    "min": ["lt", "bool"],
}
_DTYPES = {"bool", "string", "bfloat16", "complex64", "complex128"} | {
    f"{kind}{bits}" for kind in ("float", "int", "uint") for bits in (8, 16, 32, 64)
}
_DEFAULT_DTYPES = {
    bool: "bool",
    int: "int32",
    float: "float32",
    complex: "complex128",
    str: "string",
}
_ROOTS = {"tf": [], "jax": [], "jnp": ["numpy"], "torch": []}


def needs_of(body: str, library: str) -> frozenset[str]:
    """Paths, keywords, methods, operators and dtypes, in the grammar that a host probes."""
    nodes = list(ast.walk(ast.parse(body)))
    if library != "tf":
        return frozenset(path for node in nodes if (path := _path(node)))
    variables = {
        ast.unparse(target)
        for node in nodes
        for target, value in bindings(node)
        if isinstance(value, ast.Call) and _path(value.func) == "Variable"
    }
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    needs = {need for node in nodes for need in _operators(node, variables)}
    needs |= {need for node in nodes if node not in inner for need in _names(node)}
    needs |= {need for node in nodes if isinstance(node, ast.Call) for need in _arguments(node)}
    return frozenset(needs)


def _path(node: ast.AST) -> str | None:
    """`math.sin` for `tf.math.sin`; None for what does not start at the library."""
    parts: list[str] = []
    while isinstance(node, ast.Attribute):
        parts.insert(0, node.attr)
        node = node.value
    if parts and isinstance(node, ast.Name) and node.id in _ROOTS:
        return ".".join(_ROOTS[node.id] + parts)
    return None


def _name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute) and not _path(node) and node.attr in _OWNER_OF:
        return f"{_OWNER_OF[node.attr]}.{node.attr}"
    return _path(node)


def _names(node: ast.AST) -> Iterator[str]:
    if name := _name(node):
        yield name
        if name in _DTYPES:
            yield f"dtype:{name}"
    if isinstance(node, ast.Attribute) and not _path(node):
        yield from _names(node.value)


def _arguments(call: ast.Call) -> Iterator[str]:
    name = _name(call.func)
    keywords = [keyword.arg for keyword in call.keywords if keyword.arg]
    if name:
        yield from (f"{name}({keyword})" for keyword in keywords)
    if name in {"constant", "Variable"} and len(call.args) == 1 and "dtype" not in keywords:
        yield from (f"dtype:{dtype}" for dtype in _literal_dtypes(call.args[0]))


def _literal_dtypes(node: ast.expr) -> set[str]:
    match node:
        case ast.Constant(value) if type(value) in _DEFAULT_DTYPES:
            return {_DEFAULT_DTYPES[type(value)]}
        case ast.UnaryOp(operand=inner) | ast.BinOp(right=inner):
            return _literal_dtypes(inner)
        case ast.List(items) | ast.Tuple(items):
            return {dtype for item in items for dtype in _literal_dtypes(item)}
        case ast.Call() if _is_plain(node):
            return {"float64"}
    return set()


def _operators(node: ast.AST, variables: set[str]) -> Iterator[str]:
    def method(operand: ast.expr, name: str) -> Iterator[str]:
        if not _is_plain(operand):
            yield f"{'Variable' if ast.unparse(operand) in variables else 'Tensor'}.__{name}__"

    match node:
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS and _is_plain(left):
            yield from method(right, "r" + _OPERATORS[type(op)])
        case ast.BinOp(left, op) | ast.AugAssign(left, op) if type(op) in _OPERATORS:
            yield from method(left, _OPERATORS[type(op)])
        case ast.Compare(left, [comparison], [right]) if type(comparison) in _OPERATORS:
            yield from method(right if _is_plain(left) else left, _OPERATORS[type(comparison)])
        case ast.UnaryOp(ast.USub(), operand):
            yield from method(operand, "neg")
        case ast.Subscript(operand):
            yield from method(operand, "getitem")
        case ast.Call(ast.Name(name), [operand, *_]) if name in _BUILTINS:
            for special in _BUILTINS[name]:
                yield from method(operand, special)
        case ast.If(test) | ast.IfExp(test) | ast.While(test):
            # A branch on a comparison of tensors asks for the truth of its result.
            if any(_operators(test, variables)):
                yield "Tensor.__bool__"


def _is_plain(node: ast.expr) -> bool:
    """Whether this is surely a Python or NumPy value."""
    match node:
        case ast.Constant() | ast.List() | ast.Tuple() | ast.Dict() | ast.Name("np"):
            return True
        case ast.UnaryOp(operand=inner) | ast.Attribute(inner) | ast.Call(inner):
            return _is_plain(inner)
        case ast.BinOp(left, _, right):
            return _is_plain(left) and _is_plain(right)
    return False
