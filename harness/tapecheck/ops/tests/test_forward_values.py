"""Every call of the tensor families runs on the frameworks, and gives the definition's value."""

import numpy as np
import pytest
from flint import acb, arb, ctx

from tapecheck.frameworks import framework_of
from tapecheck.ops.balls import each
from tapecheck.ops.table import OPS
from tapecheck.probes.printer import ProbePrinter, expression
from tapecheck.script import Returned, Script

FAMILIES = {
    "Reductions, scans and segments": 21,
    "Shape and indexing": 31,
    "Linear algebra": 29,
    "Activations, losses and normalisation": 20,
    "Convolution and pooling": 12,
    "Signal and image": 14,
}
ROWS = [op for op in OPS.values() if op.family in FAMILIES]


def lacks_cpu_kernel(op, call, dtype):
    """The calls that are there for JAX, XLA and GPUs. JAX checks their definitions."""
    match op.name:
        case "nn.conv1d" | "nn.conv2d":
            return "data_format" in call.args
        case "nn.conv3d" | "nn.conv2d_transpose":
            return "dilations" in call.args
        case "linalg.solve":
            return len(call.shapes[0]) != len(call.shapes[1])
        case "linalg.lstsq":
            return "given" in call.args and "complex" in dtype
        case _:
            return op.name == "linalg.pinv" and "complex" in dtype


def rows(keep):
    return pytest.mark.parametrize("op", list(filter(keep, ROWS)), ids=lambda op: op.name)


def plain_operand(operand, shape, dtype, random):
    x = random.uniform(max(operand.low, -1), min(operand.high, 1), shape)
    if "complex" in dtype and not operand.real:
        x = x + 1j * random.uniform(-1, 1, shape)
    if operand.structure == "distribution":
        x = x / x.sum(-1, keepdims=True)
    elif operand.structure:
        x = x + 3 * np.eye(*shape[-2:])
        if operand.structure != "matrix":
            x = (x + np.swapaxes(x, -1, -2).conj()) / 2
    return np.array(x, np.finfo(dtype).dtype if operand.real else dtype)


def spelled(op, call, library):
    return expression(framework_of(library).part(ProbePrinter), op, call)


def forward_script(op, calls, library):
    """All the calls in one program, which JAX then compiles once."""
    names = ", ".join(op.names)
    count, lines = len(op.operands), []
    for k, call in enumerate(calls):
        lines.append(f"def call{k}({names}):")
        lines.append(f"    return {spelled(op, call, library)}")
    each_call = [f"call{k}(*xs[{k * count}:{(k + 1) * count}])" for k in range(len(calls))]
    lines.append(f"every = lambda *xs: [{', '.join(each_call)}]")
    run = "jax.jit(every)(*xs)" if library == "jax" else "every(*map(tf.constant, xs))"
    return Script("\n".join([*lines, f"def program({library}, *xs):", f"    return {run}"]))


def to_ball(number):
    return acb(number) if isinstance(number, complex) else arb(number)


def outputs(value):
    return list(value) if isinstance(value, tuple | list) else [value]


def assert_agreement(op, calls, host, dtype, on_balls=True):
    library = host.subject.library
    calls = [call for call in calls if spelled(op, call, library)]
    random = np.random.default_rng(0)
    inputs = [
        [plain_operand(*pair, dtype, random) for pair in zip(op.operands, call.shapes, strict=True)]
        for call in calls
    ]
    (outcome,) = host.run(forward_script(op, calls, library), [[x for xs in inputs for x in xs]])
    assert isinstance(outcome, Returned), outcome
    for call, operands, found in zip(calls, inputs, outcome.value, strict=True):
        if on_balls:
            operands = [np.asarray(each(to_ball)(x), object) for x in operands]
        with ctx.workprec(300):
            expected = op.exact(*operands, **call.args)
        for value, exact in zip(outputs(found), outputs(expected), strict=True):
            assert value.shape == np.shape(exact), call.key
            # NumPy's own integers, which `np.pad` slips in, cannot be made into balls.
            assert all(isinstance(z, arb | acb | int | float) for z in np.ravel(exact).tolist())
            exact = np.array(exact).astype(complex)
            # An infinite entry stands for a constant that each framework chooses for itself.
            kept = ~np.isinf(exact)
            error = np.abs(value[kept] - exact[kept])
            assert np.all(error <= 500 * np.finfo(value.dtype).eps * (1 + abs(exact[kept]))), (
                call.key
            )


def test_each_family_is_complete():
    assert {family: sum(op.family == family for op in ROWS) for family in FAMILIES} == FAMILIES


@rows(lambda op: True)
def test_calls_agree_with_tensorflow(op, host_of):
    assert len({call.key for call in op.calls}) == len(op.calls)
    # TensorFlow rounds the constants in `gelu` to float32 whatever the dtype.
    widest = "float32" if op.name == "nn.gelu" else op.dtypes[0]
    for dtype in {widest, "complex128"} & set(op.dtypes):
        calls = [call for call in op.calls if not lacks_cpu_kernel(op, call, dtype)]
        assert_agreement(op, calls, host_of("tf"), dtype)


@rows(lambda op: op.large)
def test_large_calls_agree_with_tensorflow(op, host_of):
    assert_agreement(op, op.large, host_of("tf"), op.dtypes[0], on_balls=op.curved)


@rows(lambda op: op.jax)
def test_calls_agree_with_jax(op, host_of):
    assert_agreement(op, op.calls, host_of("jax"), op.dtypes[0])
