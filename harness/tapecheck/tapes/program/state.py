"""The state of a program that is running on the reference, and what can be done next."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from reftape.variables import tensor_of
from tapecheck.core.arrays import Array, Frozen
from tapecheck.subject.host.wire import dtype_name
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import DTYPES, FORMS, Shape, definitions, result_type
from tapecheck.tapes.program.history import (
    Block,
    Step,
    TapeRecording,
    ancestry,
    forms_of,
    saw_every_use,
)
from tapecheck.tapes.program.misuses import MISUSES, TapeState

HIGHEST_ORDER = 3


class ProgramState:
    def __init__(self) -> None:
        self.leaves: list[s.Leaf] = []
        self.inputs: list[Array] = []
        self.steps: list[Step] = []
        self.placement: Literal["inside", "around"] = "inside"
        self.values: dict[str, Array] = {}
        """Of everything that can be an operand. A variable has its latest value."""
        self.variables: dict[str, bool] = {}
        """Whether each is trainable."""
        self.aliases: dict[str, str] = {}
        self.makers: dict[str, Step] = {}
        self.derived: set[str] = set()
        """Derivatives, and what was computed from them."""
        self.calls: dict[str, s.Call] = {}
        self.answers: dict[str, list[Array | None]] = {}
        self.tapes: dict[str, s.Recorder] = {}
        self.blocks: dict[str, Block] = {}
        self.tangents: set[str] = set()
        self.roles: list[s.Role] = []
        self.in_domain = True
        self._names = dict(definitions())
        self._pages: dict[object, TapeRecording] = {}
        self.outer_recordings: dict[str, tuple[TapeRecording, ...]] = {}
        """For each accumulator, the pages that were recording when it was entered."""

    @property
    def statements(self) -> tuple[s.Statement, ...]:
        return tuple(step.statement for step in self.steps)

    @property
    def program(self) -> s.Program:
        return s.Program(tuple(self.leaves), self.statements, self.placement)

    @property
    def check(self) -> s.TapeCheck:
        return s.TapeCheck(self.program, tuple(map(Frozen.of, self.inputs)))

    @property
    def results(self) -> list[Step]:
        return [step for step in self.steps if isinstance(step.statement, s.Result)]

    @property
    def has_several_accumulators(self) -> bool:
        return len(self.outer_recordings) > 1

    def shape(self, name: str) -> Shape:
        return self.values[name].shape

    def dtype(self, name: str) -> str:
        return dtype_name(self.values[name].dtype)

    def layout(self, name: str) -> tuple[str, Shape]:
        return self.dtype(name), self.shape(name)

    def is_float(self, name: str) -> bool:
        """Whether it is differentiable, as real and complex floats are."""
        return DTYPES[self.dtype(name)] in "fc"

    def is_real(self, name: str) -> bool:
        return DTYPES[self.dtype(name)] == "f"

    def root(self, name: str) -> str:
        return self.aliases.get(name, name)

    def is_variable(self, name: str) -> bool:
        return self.root(name) in self.variables

    def is_leaf(self, name: str) -> bool:
        return self.root(name) not in self.makers

    def is_taken(self, branch: s.Branch) -> bool:
        return bool(self.values[branch.condition].flat[0] > 0)

    def is_tape(self, name: str) -> bool:
        """As opposed to an accumulator."""
        return isinstance(self.tapes[name], s.NewTape)

    def is_persistent(self, tape: str) -> bool:
        made = self.tapes[tape]
        return isinstance(made, s.NewTape) and made.persistent

    def state(self, tape: str) -> TapeState:
        if not self.is_tape(tape):
            return "recording" if self.blocks[tape] == "open" else "idle"
        if self._names[tape].recording is None:
            return "spent"
        return "recording" if self._names[tape].is_on else "idle"

    def recording(self, tape: str) -> TapeRecording | None:
        life = self._names[tape].recording if self.is_tape(tape) else tape
        if life is not None and life not in self._pages:
            self._pages[life] = TapeRecording(tape)
        return self._pages.get(life)

    def ops_on(self, tape: str) -> int:
        """How many ops the reference has recorded on a tape that is not spent."""
        return len(self._names[tape].recording.ops)

    def live(self) -> tuple[TapeRecording, ...]:
        tapes = (tape for tape in self.tapes if self.state(tape) == "recording")
        return tuple(filter(None, map(self.recording, tapes)))

    def tracks(self, recording: TapeRecording, name: str) -> bool:
        name = self.root(name)
        made = self.tapes[recording.tape]
        if isinstance(made, s.NewAccumulator):
            return name in recording.steps or name in map(self.root, s.members(made.primals))
        if name in self.derived:
            return name in recording.steps
        return tensor_of(self._names[name]).id in self._names[recording.tape].recording.tracked

    def follows(self, recording: TapeRecording, name: str) -> bool:
        """Whether it tracks a value, or will as soon as that is read."""
        made = self.tapes[recording.tape]
        is_automatic = isinstance(made, s.NewTape) and made.watch_accessed_variables
        return self.tracks(recording, name) or (is_automatic and self._is_a("trainable", name))

    def within_reach(self, tape: str) -> bool:
        """Tapes that are older than an open accumulator are left alone until it closes."""
        names = list(self.tapes)
        later = names[names.index(tape) + 1 :]
        return not any(self.blocks[x] == "open" and x in self.outer_recordings for x in later)

    def order(self, recording: TapeRecording, targets: Iterable[str]) -> int:
        behind = recording.behind(map(self.root, targets))
        return 1 + max((step.order for step in behind), default=0)

    def fair_sources(self, recording: TapeRecording, targets: Sequence[str]) -> list[str]:
        """The sources for which the rules settle the derivative of these targets."""
        names = [name for name in self.values if name not in self.derived | self.tangents]
        if self.derived.isdisjoint(targets):
            return names
        if self.order(recording, targets) > HIGHEST_ORDER:
            return []
        steps = ancestry(self.makers, map(self.root, targets), recording)
        if any(form.op == "recompute_grad" for form in forms_of(steps)):
            return []  # TensorFlow refuses to differentiate its gradient.
        return [
            name
            for name in names
            if self.is_leaf(name)
            and saw_every_use(recording, steps, self.root(name), is_variable=self.is_variable(name))
        ]

    def is_reusable(self, call: str, index: int) -> bool:
        """Whether every subject must return a tensor there, rather than None."""
        step = self.makers[call]
        answer = self.answers[call][index]
        is_certain = step.exact or s.wants_zeros(self.calls[call])
        is_float = answer is not None and DTYPES[dtype_name(answer.dtype)] in "fc"
        return is_certain and is_float and not self.roles

    def misuses(self, tape: str) -> list[str]:
        """The illegal calls that can be made of a tape now."""
        if not self.is_tape(tape):
            return []
        state, persistent = self.state(tape), self.is_persistent(tape)
        return [
            name
            for name, misuse in MISUSES.items()
            if state in misuse.states and misuse.persistent in (None, persistent)
        ]

    def type_of(self, expression: s.Expression) -> tuple[str, Shape] | None:
        """The dtype and shape of an expression, or None if its operands do not suit it."""
        form = FORMS.get(expression.form)
        names = [operand for operand in expression.operands if isinstance(operand, str)]
        if not form or len(expression.operands) != form.arity:
            return None
        if len({self.dtype(name) for name in names}) != 1:
            return None
        for position, operand in enumerate(expression.operands):
            if not isinstance(operand, str):
                if position not in form.numbers or not self.is_float(names[0]):
                    return None
            elif position < len(form.takes) and not self._is_a(form.takes[position], operand):
                return None
        shapes = tuple(self.shape(x) if isinstance(x, str) else () for x in expression.operands)
        return result_type(form, self.dtype(names[0]), shapes)

    def is_in_domain(self, expression: s.Expression) -> bool:
        form = FORMS[expression.form]
        return not form.domains or all(
            form.admits(position, self.values[x] if isinstance(x, str) else np.array(x))
            for position, x in enumerate(expression.operands)
        )

    def _is_a(self, what: str, name: str) -> bool:
        if what == "trainable":
            return self.variables.get(self.root(name), False)
        return self.is_variable(name) == (what == "variable")

    def can_carry_both(self, loop: s.Loop) -> bool:
        """Whether the body's second operand is another tensor, which a graph's loop can carry."""
        first, *others = loop.body.operands
        tensors = [x for x in others if isinstance(x, str) and not self.is_variable(x)]
        return loop.graph and bool(tensors) and first not in tensors

    def suits_jacobian(self, call: s.Jacobian) -> bool:
        """Whether the call keeps clear of the edges at which the two implementations differ."""
        target, sources = call.targets, s.members(call.sources)
        if self.state(call.tape) != "idle" or self.is_variable(target) or not sources:
            return False
        if not all(self.values[name].size for name in (target, *sources)):
            return False
        is_one_dtype = {self.dtype(name) for name in sources} == {self.dtype(target)}
        if not call.pfor and not (self.is_persistent(call.tape) and is_one_dtype):
            return False
        if not call.batch:
            return True
        shapes = [self.shape(target), self.shape(sources[0])]
        is_batched = min(map(len, shapes)) >= 2 and shapes[0][0] == shapes[1][0]
        return is_batched and is_one_dtype and isinstance(call.sources, str)
