"""A script that shows one op's fault, and needs only the framework."""

import base64
import io
import textwrap
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from tapecheck.core.arrays import Array, entries
from tapecheck.user.functions.base import FrameworkName, Results, is_inexact
from tapecheck.user.steps.composite import Composite, free_inputs
from tapecheck.user.steps.step import Floats, Operation, Slot

FIRST_LINE = "# Written by tapecheck audit, format 1."

_MOST_ENTRIES_WRITTEN_OUT = 64
_MOST_BYTES = 64 * 1024 * 1024

_PRELUDES = {
    "tf": """
import tensorflow as tf


def given(name, wide=lambda dtype: dtype, value=None):
    dtype = tf.as_dtype(DTYPES[name])
    return tf.cast(tf.constant(DATA[name] if value is None else value), wide(dtype))


def wider(dtype):
    if dtype.is_complex:
        return tf.complex128 if FLOATS == "float64" else dtype
    return tf.as_dtype(FLOATS) if dtype.is_floating else dtype


def pull_back(x, cotangents):
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = forward(x)
    gradient = tape.gradient(outputs, x, cotangents, unconnected_gradients="zero")
    return tf.convert_to_tensor(gradient)
""",
    "jax": """
import jax
import jax.extend
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)
HOMES = [jax.lax, jax.lax.linalg, jax.extend.core.primitives]
FOUND = [thing for home in HOMES for thing in vars(home).values()]
PRIMITIVES = {p.name: p for p in FOUND if isinstance(p, jax.extend.core.Primitive)}


def bind(primitive, /, *operands, **settings):
    outputs = PRIMITIVES[primitive].bind(*operands, **settings)
    return outputs if PRIMITIVES[primitive].multiple_results else [outputs]


def given(name, wide=lambda dtype: dtype, value=None):
    return jnp.asarray(DATA[name] if value is None else value, wide(jnp.dtype(DTYPES[name])))


def wider(dtype):
    return jnp.promote_types(dtype, FLOATS) if jnp.issubdtype(dtype, jnp.inexact) else dtype


def pull_back(x, cotangents):
    return jax.vjp(forward, x)[1]([jnp.conj(g) for g in cotangents])[0].conj()
""",
}

_DIFFERENCES = """
def weighed(t):
    outputs = forward(given("x", wider, DATA["x"] + t * DATA["direction"]), wider)
    pairs = zip((DATA[name] for name in COTANGENTS), map(np.asarray, outputs))
    return sum(np.where(g == 0, 0, g.conj() * y).real.sum(dtype="float64") for g, y in pairs)


true = (weighed(STEP) - weighed(-STEP)) / (2 * STEP)
"""

_VERDICT = """
gradient = np.asarray(backward()).astype(DATA["direction"].dtype)
moves = DATA["direction"] != 0
observed = np.vdot(gradient[moves], DATA["direction"][moves]).real
print(f"Along one direction the gradient gives {observed:.6g}, and differences give {true:.6g}.")
raise SystemExit(0 if abs(observed - true) <= TOLERANCE else 1)
"""


def script_of(
    framework: FrameworkName,
    op: Operation,
    slot: Slot,
    cotangents: Results,
    direction: Array,
    true: float | tuple[float, Floats],
    tolerance: float,
) -> str | None:
    """It exits with 1 while the fault is there. None if the op cannot be written down.

    `true` is the slope along `direction`, or the step and the floats with which to find it.
    """
    writer = _Writer()
    try:
        functions = writer.functions(op, slot, cotangents)
    except Exception:  # The user's backward pass runs here, and may do anything.
        return None
    writer.data["direction"] = direction
    if sum(array.nbytes for array in writer.data.values()) > _MOST_BYTES:
        return None
    head = f"{FIRST_LINE}\nimport base64\nimport io\n\nimport numpy as np"
    step, floats = true if isinstance(true, tuple) else (0.0, "float64")
    settings = f"STEP, FLOATS, TOLERANCE = {step!r}, {floats!r}, {float(tolerance)!r}"
    truth = _DIFFERENCES if isinstance(true, tuple) else f"true = {float(true)!r}"
    parts = [head + _PRELUDES[framework], *functions, "\n".join([settings, *writer.stored()])]
    return "\n\n\n".join(part.strip("\n") for part in [*parts, truth.rstrip() + _VERDICT]) + "\n"


class _Writer:
    """Every name in the script is ours, so no text of the user's becomes code."""

    def __init__(self) -> None:
        self.data: dict[str, Array] = {}
        self._cotangents: list[str] = []
        self._names: dict[Slot, str] = {}

    def functions(self, op: Operation, slot: Slot, cotangents: Results) -> list[str]:
        self._names[slot], self.data["x"] = "x", slot.array
        kept = [k for k, g in enumerate(cotangents) if g is not None]
        self._cotangents = [f"cotangent{k}" for k in kept]
        self.data |= {f"cotangent{k}": g for k, g in enumerate(cotangents) if g is not None}
        results = op.results if isinstance(op, Composite) else op.outputs
        forward = self._lines(list(_opened(op)), [results[k] for k in kept], [slot])
        seeds = ", ".join(f'given("{name}")' for name in self._cotangents)
        backward = [f'return pull_back(given("x"), [{seeds}])']
        if isinstance(op, Composite) and op.trace_backward:
            traced = op.trace_backward(cotangents, slot)
            backward = ['return 0 * given("x")']
            if traced.gradient:
                backward = self._lines(traced.operations, [traced.gradient], None)
                backward[-1] += "[0]"
            backward.insert(0, '"""The ops that its own backward pass ran."""')
        return [
            f"def {head}:\n" + textwrap.indent("\n".join(lines), "    ")
            for head, lines in [
                ("forward(x, wide=lambda dtype: dtype)", forward),
                ("backward(wide=lambda dtype: dtype)", backward),
            ]
        ]

    def stored(self) -> Iterator[str]:
        """NumPy cannot store the narrowest floats, so they travel as float32."""
        arrays = {
            name: x.astype("float32") if is_inexact(x.dtype) and x.dtype.itemsize < 4 else x
            for name, x in self.data.items()
        }
        large = {
            name: x for name, x in arrays.items() if not 0 < x.size <= _MOST_ENTRIES_WRITTEN_OUT
        }
        yield f"COTANGENTS = {self._cotangents}"
        yield f"DTYPES = { {name: x.dtype.name for name, x in self.data.items()} }"
        yield 'nan, inf = float("nan"), float("inf")'
        yield "DATA = {"
        for name, x in arrays.items():
            if name not in large:
                yield f'    "{name}": np.array({entries(x)}, "{x.dtype.name}"),'
        yield "}"
        if large:
            np.savez_compressed(packed := io.BytesIO(), allow_pickle=False, **large)
            yield f'PACKED = "{base64.b64encode(packed.getvalue()).decode()}"'
            yield "DATA.update(np.load(io.BytesIO(base64.b64decode(PACKED))))"

    def _lines(
        self, body: Sequence[Operation], results: Sequence[Slot], given: Collection[Slot] | None
    ) -> list[str]:
        """What does not depend on `given` is stored as it was recorded, and so are draws."""
        live, moving, needed = [], set(given or ()), set(results)
        for op in body:
            is_fixed = op.role == "draw" or _holds_keys(op)
            if not is_fixed and (given is None or not moving.isdisjoint(op.inputs)):
                live.append(op)
                moving.update(op.outputs)
        for op in reversed(live.copy()):
            if needed.isdisjoint(op.outputs):
                live.remove(op)
            else:
                needed.update(op.inputs)
        lines = []
        for slot in free_inputs(live, results):
            if slot not in (given or ()):
                self.data[name := self._name(slot)] = slot.array
                lines.append(f'{name} = given("{name}", wide)')
        for op in live:
            call = op.spelled([self._name(slot) for slot in op.inputs])
            lines.append(f"[{', '.join(map(self._name, op.outputs))}] = {call}")
        return [*lines, f"return [{', '.join(map(self._name, results))}]"]

    def _name(self, slot: Slot) -> str:
        return self._names.setdefault(slot, f"v{len(self._names)}")


def _opened(op: Operation) -> Iterator[Operation]:
    if not isinstance(op, Composite):
        yield op
        return
    if op.call_again:
        raise NotImplementedError
    for part in op.body:
        if not (part.role == "stop" and op.honours_stops):
            yield from _opened(part)
        if isinstance(part, Composite):
            raise NotImplementedError


def _holds_keys(op: Operation) -> bool:
    """JAX's random keys cannot be stored, but the bits that they give can."""
    return op.name.startswith("random_")
