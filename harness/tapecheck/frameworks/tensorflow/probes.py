"""Probes in TensorFlow's words."""

from collections.abc import Collection
from typing import ClassVar

from tapecheck.ops.row import Op, Spelling
from tapecheck.probes.methods import DiffMethod, MethodName
from tapecheck.probes.printer import ProbePrinter

_GRADIENT = """\
def gradient(tape, targets, sources, seeds):
    pairs = [(y, tf.cast(c, y.dtype)) for y, c in zip(targets, seeds) if y is not None]
    if not pairs:
        return [None] * len(sources)
    found = tape.gradient([y for y, _ in pairs], sources, [c for _, c in pairs])
    return [g if g is None else tf.convert_to_tensor(g) for g in found]
"""
_TANGENTS = """\
def tangents(accumulator, targets):
    found = [y if y is None else accumulator.jvp(y) for y in targets]
    return [t if t is None else tf.convert_to_tensor(t) for t in found]
"""
_STACKED = """\
def row(point):
    return tf.concat([tf.reshape(tf.cast(y, tf.float64), [-1]) for y in op(*point)], 0)

{decorator}def rows(*stacks):
    return tf.map_fn(row, stacks, parallel_iterations=1, fn_output_signature=tf.float64)

def program(tf, *stacks):
    return rows(*map(tf.constant, stacks))
"""
_JACOBIAN = """\
with tf.GradientTape(persistent=True) as tape:
    tape.watch(sources)
    outputs = {call}
blocks = [tape.jacobian(y, sources, experimental_use_pfor=PFOR) for y in outputs]
return outputs, [block for row in blocks for block in row]
"""
_BODIES: dict[MethodName | None, str] = {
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
    "jacobian": _JACOBIAN.replace("PFOR", "True"),
    "jacobian_loop": _JACOBIAN.replace("PFOR", "False"),
}

# What a script needs beyond the functions that it calls, by the text that uses it.
_NEEDS = {
    ".watch(": "GradientTape.watch",
    ".jvp(": "autodiff.ForwardAccumulator.jvp",
    ".gradient(": "GradientTape.gradient(output_gradients)",
    ".jacobian(": "GradientTape.jacobian(experimental_use_pfor)",
    "persistent=": "GradientTape(persistent)",
    ".dtype": "Tensor.dtype",
}


class TensorFlowProbes(ProbePrinter):
    roots: ClassVar = {"tf": ""}
    homes: ClassVar[Collection[str | None]] = (None, "tf")
    convert = "tf.constant"
    bodies = _BODIES
    decorators: ClassVar = {
        "function": "@tf.function(autograph=False)\n",
        "xla": "@tf.function(autograph=False, jit_compile=True)\n",
    }
    stacked = _STACKED
    eager_stacks_in = "function"
    preconditions: ClassVar = {
        "hermitian": "({0} + tf.linalg.adjoint({0})) / 2",
        "distribution": "{0} / tf.reduce_sum({0}, -1, keepdims=True)",
    }
    seeding = (
        "tf.cast(c, y.dtype)",
        "tf.cast(tf.gather(tf.reshape(c, [-1]), "
        "tf.reshape(tf.range(tf.size(y)) % tf.size(c), tf.shape(y))), y.dtype)",
    )

    def spelling(self, op: Op) -> Spelling | None:
        return op.tf or f"tf.{op.name}({', '.join(op.names)}, **args)"

    def helpers(self, body: str, has_complex: bool) -> list[str]:
        helpers = {" gradient(": _GRADIENT, " tangents(": _TANGENTS}
        return [helper for use, helper in helpers.items() if use in body]

    def other_needs(self, source: str) -> set[str]:
        return {"constant", *(need for use, need in _NEEDS.items() if use in source)}

    def overhead(self, method: DiffMethod) -> float:
        return 0 if method.name in ("gradient", "second") else method.order**3
