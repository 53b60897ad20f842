"""A script that shows one op's fault, and needs only the framework.

The framework's prelude defines `given(name, wide, value)`, which makes a tensor of `DATA[name]`;
`wider(dtype)`, which gives one at least as wide as `FLOATS`; and `pull_back(x, cotangents)`.
"""

import base64
import io
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tapecheck.core.arrays import Array, entries
from tapecheck.live.composite import Composite, free_inputs
from tapecheck.live.seam import Live
from tapecheck.live.step import Floats, Operation, Slot
from tapecheck.numeric.floats import Results, is_inexact
from tapecheck.numeric.outcomes import Gap

FIRST_LINE = "# Written by tapecheck audit, format 1."

_MOST_ENTRIES_WRITTEN_OUT = 64
_MOST_BYTES = 64 * 1024 * 1024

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


@dataclass(frozen=True, kw_only=True)
class OpScript:
    live: Live
    functions: Sequence[str]
    data: Mapping[str, Array]
    private: Collection[str]
    """The names of the data that are the user's: all but axes, draws and literal numbers."""
    can_be_made_up: bool
    """Whether other data would fit together too."""
    gap: Gap
    floats: Floats

    @property
    def cotangent_names(self) -> list[str]:
        return [name for name in self.data if name.startswith("cotangent")]

    def text(self, tolerance: float | None = None) -> str:
        """It exits with 1 while the fault is there. With a `tolerance`, it knows the true slope."""
        gap, head = self.gap, f"{FIRST_LINE}\nimport base64\nimport io\n\nimport numpy as np"
        truth = _DIFFERENCES if tolerance is None else f"true = {gap.true.value!r}"
        tolerance = float(min(gap.miss / 2, 1e300) if tolerance is None else tolerance)
        settings = f"STEP, FLOATS, TOLERANCE = {gap.true.step!r}, {self.floats!r}, {tolerance!r}"
        parts = [head + self.live.prelude, *self.functions, "\n".join([settings, *self._stored()])]
        return "\n\n\n".join(x.strip("\n") for x in [*parts, truth.rstrip() + _VERDICT]) + "\n"

    def _stored(self) -> Iterator[str]:
        cotangents = (g for g in self.gap.cotangents if g is not None)
        data = {**self.data, "direction": self.gap.direction}
        data.update(zip(self.cotangent_names, cotangents, strict=True))
        small = {name for name, x in data.items() if 0 < x.size <= _MOST_ENTRIES_WRITTEN_OUT}
        yield f"COTANGENTS = {self.cotangent_names}"
        yield f"DTYPES = { {name: x.dtype.name for name, x in data.items()} }"
        yield 'nan, inf = float("nan"), float("inf")'
        yield "DATA = {"
        for name, x in ((name, storable(x)) for name, x in data.items() if name in small):
            yield f'    "{name}": np.array({entries(x)}, "{x.dtype.name}"),'
        yield "}"
        if large := {name: storable(x) for name, x in data.items() if name not in small}:
            np.savez_compressed(packed := io.BytesIO(), allow_pickle=False, **large)
            yield f'PACKED = "{base64.b64encode(packed.getvalue()).decode()}"'
            yield "DATA.update(np.load(io.BytesIO(base64.b64decode(PACKED))))"


def storable(array: Array) -> Array:
    """NumPy cannot store the narrowest floats, so they travel as float32."""
    return array.astype("float32") if is_inexact(array.dtype) and array.itemsize < 4 else array


def script_of(live: Live, op: Operation, slot: Slot, gap: Gap) -> OpScript | None:
    """None if the op cannot be written down."""
    writer = _Writer()
    try:
        functions = writer.functions(op, slot, gap.cotangents)
    except Exception:  # The user's backward pass runs here, and may do anything.
        return None
    if sum(array.nbytes for array in (*writer.data.values(), gap.direction)) > _MOST_BYTES:
        return None
    return OpScript(
        live=live,
        functions=functions,
        data=writer.data,
        private=writer.private,
        can_be_made_up=writer.can_be_made_up,
        gap=gap,
        floats="float64" if gap.true.is_wide else "float32",
    )


class _Writer:
    """Every name in the script is ours, so no text of the user's becomes code."""

    def __init__(self) -> None:
        self.data: dict[str, Array] = {}
        self.private: set[str] = set()
        self.can_be_made_up = True
        self._names: dict[Slot, str] = {}

    def functions(self, op: Operation, slot: Slot, cotangents: Results) -> list[str]:
        seeds = {k: f"cotangent{k}" for k, g in enumerate(cotangents) if g is not None}
        self._names[slot], self.data["x"] = "x", slot.array
        self.data |= {seeds[k]: g for k, g in enumerate(cotangents) if g is not None}
        self.private.update(self.data)
        body, results = list(_opened(op)), op.results if isinstance(op, Composite) else op.outputs
        forward = self._lines(body, [results[k] for k in seeds], [slot])
        listed = ", ".join(f'given("{name}")' for name in seeds.values())
        backward = [f'return pull_back(given("x"), [{listed}])']
        if isinstance(op, Composite) and op.trace_backward:
            traced, before = op.trace_backward(cotangents, slot), set(self.private)
            self._names |= {traced.cotangents[k]: name for k, name in seeds.items()}
            backward = ['return 0 * given("x")']
            if traced.gradient:
                given = [slot, *(traced.cotangents[k] for k in seeds)]
                backward = [f'{self._name(x)} = given("{self._name(x)}")' for x in given]
                backward += self._lines([*body, *traced.operations], [traced.gradient], given)
                backward[-1] += "[0]"
            backward.insert(0, '"""The ops that its own backward pass ran."""')
            # What only the backward pass uses may have been computed from the rest.
            self.can_be_made_up = self.private == before
        return [
            f"def {head}:\n" + textwrap.indent("\n".join(lines), "    ")
            for head, lines in [
                ("forward(x, wide=lambda dtype: dtype)", forward),
                ("backward(wide=lambda dtype: dtype)", backward),
            ]
        ]

    def _lines(
        self, body: Sequence[Operation], results: Sequence[Slot], given: Collection[Slot]
    ) -> list[str]:
        """What does not depend on `given` is stored as it was recorded, and so are draws."""
        live, moving, needed = [], set(given), set(results)
        for op in body:
            if op.role != "draw" and not moving.isdisjoint(op.inputs):
                live.append(op)
                moving.update(op.outputs)
        for op in reversed(live.copy()):
            if needed.isdisjoint(op.outputs):
                live.remove(op)
            else:
                needed.update(op.inputs)
        public = {slot for op in body if op.role != "opaque" for slot in op.settings}
        for op in body:
            if op.role == "draw" or all(x in public or x.is_literal for x in op.inputs):
                public.update(op.outputs)
        lines = []
        for slot in free_inputs(live, results):
            if slot not in given:
                self.data[name := self._name(slot)] = slot.array
                self.private.update(() if slot in public or slot.is_literal else [name])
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
