"""A probe as a script, in either dialect.

The program returns the op's outputs, then the first-order result, then any second-order one. Each
is a list of arrays. Complex derivatives are in TensorFlow's convention, also on JAX.
"""

import ast
import textwrap
from functools import lru_cache

from tapecheck.core.arrays import Array
from tapecheck.core.script import Dialect, Mode, Script
from tapecheck.ops.row import COMPLEX, Call, Op, spell
from tapecheck.probes.data import Probe
from tapecheck.probes.inputs import arrays_of, outputs_of
from tapecheck.probes.methods import MethodName

_DECORATORS: dict[Mode, str] = {
    "eager": "",
    "function": "@tf.function(autograph=False)\n",
    "xla": "@tf.function(autograph=False, jit_compile=True)\n",
    "jit": "@jax.jit\n",
}

_PRECONDITIONS = {
    ("tf", "hermitian"): "({0} + tf.linalg.adjoint({0})) / 2",
    ("jax", "hermitian"): "({0} + jnp.conj(jnp.swapaxes({0}, -1, -2))) / 2",
    ("tf", "distribution"): "{0} / tf.reduce_sum({0}, -1, keepdims=True)",
    ("jax", "distribution"): "{0} / jnp.sum({0}, -1, keepdims=True)",
}

_TF_GRADIENT = """\
def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]
"""
_TF_TANGENTS = """\
def tangents(accumulator, targets):
    found = [y if y is None else accumulator.jvp(y) for y in targets]
    return [t if t is None else tf.convert_to_tensor(t) for t in found]
"""
_TF_JACOBIAN = """\
with tf.GradientTape(persistent=True) as tape:
    tape.watch(sources)
    outputs = {call}
blocks = [tape.jacobian(y, sources, experimental_use_pfor=PFOR) for y in outputs]
return outputs, [block for row in blocks for block in row]
"""
_TF: dict[MethodName | None, str] = {
    None: "return ({call},)\n",
    "gradient": """\
with tf.GradientTape() as tape:
    tape.watch(sources)
    outputs = {call}
found = tape.gradient(outputs, sources, [tf.cast(c, y.dtype) for y, c in zip(outputs, {c})])
return outputs, [g if g is None else tf.convert_to_tensor(g) for g in found]
""",
    "second": """\
with tf.GradientTape() as outer:
    outer.watch(sources)
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = {call}
    first = gradient(tape, outputs, sources, {c})
return outputs, first, gradient(outer, first, sources, {v})
""",
    "forward": """\
with tf.autodiff.ForwardAccumulator(sources, {v}) as accumulator:
    outputs = {call}
return outputs, tangents(accumulator, outputs)
""",
    "forward_over_reverse": """\
with tf.autodiff.ForwardAccumulator(sources, {v}) as outer:
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs = {call}
    first = gradient(tape, outputs, sources, {c})
return outputs, first, tangents(outer, first)
""",
    "forward_over_forward": """\
with tf.autodiff.ForwardAccumulator(sources, {u}) as outer:
    with tf.autodiff.ForwardAccumulator(sources, {v}) as accumulator:
        outputs = {call}
    first = tangents(accumulator, outputs)
return outputs, first, tangents(outer, first)
""",
    "jacobian": _TF_JACOBIAN.replace("PFOR", "True"),
    "jacobian_loop": _TF_JACOBIAN.replace("PFOR", "False"),
}

# What a script needs beyond the functions that it calls, by the text that uses it.
_TF_NEEDS = {
    ".watch(": "GradientTape.watch",
    ".jvp(": "autodiff.ForwardAccumulator.jvp",
    ".gradient(": "GradientTape.gradient(output_gradients)",
    ".jacobian(": "GradientTape.jacobian(experimental_use_pfor)",
    "persistent=": "GradientTape(persistent)",
    ".dtype": "Tensor.dtype",
}

_JAX_GRADIENT = """\
def gradient(f, sources, seeds):
    outputs, pullback = jax.vjp(f, *sources)
    return outputs, list(pullback([c.astype(y.dtype) for y, c in zip(outputs, seeds)]))
"""
_JAX_COMPLEX_GRADIENT = """\
def gradient(f, sources, seeds):
    # Conjugated on the way in and out: d/d(real part) + 1j * d/d(imaginary part).
    outputs, pullback = jax.vjp(f, *sources)
    found = pullback([jnp.conj(c).astype(y.dtype) for y, c in zip(outputs, seeds)])
    return outputs, [jnp.conj(g) for g in found]
"""
_JAX: dict[MethodName | None, str] = {
    None: "return ({call},)\n",
    "gradient": "return gradient({f}, sources, {c})\n",
    "second": """\
first, second = gradient(lambda *at: gradient({f}, at, {c})[1], sources, {v})
return {call}, first, second
""",
    "forward": "return jax.jvp({f}, sources, {v})\n",
    "forward_over_reverse": """\
first, second = jax.jvp(lambda *at: gradient({f}, at, {c})[1], sources, {v})
return {call}, first, second
""",
    "forward_over_forward": """\
first, second = jax.jvp(lambda *at: jax.jvp({f}, list(at), {v})[1], sources, {u})
return {call}, first, second
""",
    "jacobian": """\
blocks = jax.jacrev(lambda at: [y.real for y in ({f})(*at)])(sources)
return {call}, [block.conj() for row in blocks for block in row]
""",
}

_WEIGHTS: dict[MethodName | None, str] = {
    "gradient": "c",
    "second": "cv",
    "forward": "v",
    "forward_over_reverse": "cv",
    "forward_over_forward": "vu",
}


def inputs_for(probe: Probe, way: MethodName | None) -> list[Array]:
    arrays = arrays_of(probe)
    weights = {"c": arrays.cotangents, "v": arrays.directions, "u": arrays.tangents}
    return [*arrays.operands, *(x for letter in _WEIGHTS.get(way, "") for x in weights[letter])]


def script_for(probe: Probe, way: MethodName | None, dialect: Dialect, mode: Mode) -> Script | None:
    """The probe differentiated in `way`, or only run forward. None if the dialect lacks it."""
    return _script(probe.row, probe.form, probe.dtype, probe.sources, way, dialect, mode)


@lru_cache(maxsize=512)
def _script(
    op: Op,
    call: Call,
    dtype: str,
    sources: tuple[str, ...],
    way: MethodName | None,
    dialect: Dialect,
    mode: Mode,
) -> Script | None:
    template = (_TF if dialect == "tf" else _JAX).get(way)
    spelled = expression(op, call, dialect)
    if template is None or spelled is None:
        return None
    outputs = outputs_of(op, call, dtype in COMPLEX)
    operands = list(op.names)
    weights = {
        "c": [f"cotangent{i}" for i in range(len(outputs))],
        "v": [f"d_{name}" for name in sources],
        "u": [f"e_{name}" for name in sources],
    }
    applied = f"op({', '.join(operands)})"
    body = template.format(
        call=applied,
        f="op" if len(sources) == len(operands) else f"lambda {', '.join(sources)}: {applied}",
        **{letter: f"[{', '.join(names)}]" for letter, names in weights.items()},
    )
    if way:
        body = f"sources = [{', '.join(sources)}]\n{body}"
    given = [name for letter in _WEIGHTS.get(way, "") for name in weights[letter]]
    parameters = ", ".join(operands + given)
    has_complex = dtype in COMPLEX or any(is_complex for _, is_complex in outputs)
    convert = "tf.constant" if dialect == "tf" else "jnp.asarray"
    source = "\n\n".join(
        [
            _op_function(op, spelled, len(outputs), dialect),
            *_helpers(body, dialect, has_complex),
            f"{_DECORATORS[mode]}def differentiate({parameters}):\n"
            + textwrap.indent(body, "    "),
            f"def program({dialect}, {parameters}):\n"
            f"    return differentiate(*map({convert}, [{parameters}]))\n",
        ]
    )
    needs = _paths(source) | {f"dtype:{dtype}"}
    if dialect == "tf":
        needs.add("constant")
        needs.update(need for use, need in _TF_NEEDS.items() if use in source)
    return Script(source, frozenset(needs))


def _helpers(body: str, dialect: Dialect, has_complex: bool) -> list[str]:
    if dialect == "tf":
        helpers = {" gradient(": _TF_GRADIENT, " tangents(": _TF_TANGENTS}
    else:
        helpers = {" gradient(": _JAX_COMPLEX_GRADIENT if has_complex else _JAX_GRADIENT}
    return [helper for use, helper in helpers.items() if use in body]


def _op_function(op: Op, spelled: str, outputs: int, dialect: Dialect) -> str:
    lines = [f"def op({', '.join(op.names)}):"]
    for operand in op.operands:
        kind = "hermitian" if operand.structure == "positive_definite" else operand.structure
        if made_valid := _PRECONDITIONS.get((dialect, kind or "")):
            lines.append(f"    {operand.name} = {made_valid.format(operand.name)}")
    if outputs > 1:
        lines.append(f"    return list({spelled})")
    else:
        lines.append(f"    return [{spelled}]")
    return "\n".join(lines) + "\n"


class _Arguments(ast.NodeTransformer):
    """Writes the values of a call's arguments in place of their names."""

    def __init__(self, call: Call) -> None:
        self._values = {
            name: ast.parse(spell(value), mode="eval").body for name, value in call.args.items()
        }

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node)

    def visit_keyword(self, node: ast.keyword) -> ast.AST | list[ast.keyword]:
        if node.arg is None and ast.unparse(node.value) == "args":
            return [ast.keyword(name, value) for name, value in self._values.items()]
        return self.generic_visit(node)


@lru_cache(maxsize=512)
def expression(op: Op, call: Call, dialect: Dialect) -> str | None:
    """The call in this dialect, over the operands' names."""
    default = f"tf.{op.name}({', '.join(op.names)}, **args)"
    spelling = (op.tf or default) if dialect == "tf" else op.jax
    text = spelling(call.args) if callable(spelling) else spelling
    return text and ast.unparse(_Arguments(call).visit(ast.parse(text, mode="eval")))


def _paths(source: str) -> set[str]:
    """The framework's functions that a script calls.

    Their keywords are left out: a subject that lacks one rejects the forward call.
    """
    roots = {"tf": "", "jax": "", "jnp": "numpy."}
    paths = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call):
            root, _, path = ast.unparse(node.func).partition(".")
            if root in roots and path.replace(".", "_").isidentifier():
                paths.add(roots[root] + path)
    return paths
