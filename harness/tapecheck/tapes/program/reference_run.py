"""A program run on the reference, one statement at a time.

The generator draws each statement from what the rehearsal has so far. A stored or shrunk program
is rehearsed before it is printed, so both meet the same standard of validity.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, reduce
from operator import getitem
from types import CodeType
from typing import Any

import msgspec
import numpy as np

import reftape
from reftape.door import Interceptor, intercept
from tapecheck.core.arrays import Array, Frozen
from tapecheck.script import Sparse
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.forms import DTYPES
from tapecheck.tapes.program.history import Step, forms_of
from tapecheck.tapes.program.misuses import MISUSES
from tapecheck.tapes.program.spelling import leaf_text, statement_lines
from tapecheck.tapes.program.state import ProgramState
from tapecheck.tapes.program.validation import BLOCK_CHANGES, InvalidProgram, admit, require


@lru_cache(maxsize=4096)
def _compiled(text: str) -> CodeType:
    return compile(text, "<rehearsal>", "exec")


class ReferenceRun(ProgramState):
    def add_leaf(self, leaf: s.Leaf, value: Array) -> None:
        require(leaf.name not in self._names, f"{leaf.name} is defined twice")
        self.leaves.append(leaf)
        self.inputs.append(value)
        self._names[leaf.name] = value
        exec(_compiled(leaf_text(leaf)), self._names)
        self.values[leaf.name] = value
        if leaf.kind != "constant":
            self.variables[leaf.name] = leaf.kind == "variable"

    def add(self, statement: s.Statement) -> None:
        """Run one more statement, or raise `InvalidProgram`."""
        out = s.defined(statement)
        require(out not in self._names, f"{out} is defined twice")
        step = Step(statement, self.live())
        if tape := getattr(statement, "tape", None):
            require(tape in self.tapes and self.within_reach(tape), f"{tape} is no tape in reach")
            step.recording, step.block = self.recording(tape), self.blocks[tape]
        admit(self, step)
        text = "\n".join(statement_lines(statement, self))
        try:
            exec(_compiled(text), self._names)
        except Exception as error:
            raise InvalidProgram(f"invalid tape program: `{text}` raises {error!r}.") from error
        self._take_in(step)
        self.steps.append(step)

    def finish(self) -> None:
        require(set(self.blocks.values()) <= {"closed"}, "a block is left open")
        require(self.results, "it returns nothing")
        is_custom = any(form.is_custom for form in forms_of(self.steps))
        require(not (is_custom and self.tangents), "a custom gradient has no forward mode")

    def _take_in(self, step: Step) -> None:
        """Learn from a statement that has run."""
        statement = step.statement
        match statement:
            case s.Apply(out) | s.Branch(out) | s.Loop(out) | s.Pick(out):
                self._take_in_value(step, out)
            case s.Gradient() | s.Jacobian() | s.Jvp():
                self._take_in_call(step, statement)
            case s.Enter(tape) | s.Exit(tape) | s.Pause(tape) | s.Resume(tape):
                _, self.blocks[tape] = BLOCK_CHANGES[type(statement)]
                if not self.is_tape(tape):
                    self.outer_recordings.setdefault(tape, step.live)
            case s.NewTape(out) | s.NewAccumulator(out):
                self.tapes[out], self.blocks[out] = statement, "closed"
            case s.NewVariable(out, initial):
                self.values[out], self.variables[out] = self.values[initial], True
            case s.Assign(variable):
                value = _array(self._names[variable])
                self.values[variable] = self.values[self.root(variable)] = value
            case s.Role(out, (first, *_)):
                self.aliases[out], self.values[out] = first, self.values[first]
                self.roles.append(statement)
            case s.Refused(out, misuse):
                require(self._names[out] == MISUSES[misuse].error, f"{misuse!r} is allowed here")

    def _take_in_value(self, step: Step, out: str) -> None:
        self.values[out] = _array(self._names[out])
        self.in_domain &= bool(np.isfinite(self.values[out]).all())
        if not self.derived.isdisjoint(step.reads):
            self.derived.add(out)
        is_apply = isinstance(step.statement, s.Apply)
        if is_apply and step.reads and self._names[out] is self._names[step.reads[0]]:
            self.aliases[out] = step.reads[0]
        else:
            self._record(step, out)

    def _take_in_call(self, step: Step, call: s.Call) -> None:
        assert step.recording is not None
        step.recording.calls += 1
        if not isinstance(call, s.Jvp):
            step.live = tuple(recording for recording in step.live if recording in self.live())
        items = [reduce(getitem, path, self._names[call.out]) for path in s.paths(s.mirrored(call))]
        self.calls[call.out] = call
        self.answers[call.out] = [None if item is None else _array(item) for item in items]
        self.derived.add(call.out)
        self._record(step, call.out)
        is_dense = not any(form.is_sparse for form in forms_of(step.within()))
        if isinstance(s.mirrored(call), str) and is_dense and self.is_reusable(call.out, 0):
            self.values[call.out] = _array(items[0])

    def _record(self, step: Step, out: str) -> None:
        self.makers[out] = step
        reads = [name for name in step.reads if name not in self.values or self.is_float(name)]
        for recording in step.live:
            seen = frozenset(name for name in reads if self.tracks(recording, name))
            recording.missed.update(set(reads) - seen)
            if seen:
                step.seen[recording] = seen
                recording.steps[out] = step


def _array(held: Any) -> Array:
    """The value of a tensor, variable or sparse gradient, read without any tape's noticing."""
    if isinstance(held, reftape.IndexedSlices):
        assert held.dense_shape is not None
        return Sparse(held.values.value, held.indices.value, tuple(held.dense_shape.value)).dense()
    return np.asarray((held.stored if isinstance(held, reftape.Variable) else held).value)


@contextmanager
def running_on_reference() -> Iterator[ReferenceRun]:
    rehearsal = ReferenceRun()
    # The interceptor drops any tape that is left on.
    with np.errstate(all="ignore"), intercept(Interceptor()):
        yield rehearsal
    rehearsal.finish()


def run_on_reference(check: s.TapeCheck) -> ReferenceRun:
    """Run a check on the reference, or raise `InvalidProgram`."""
    try:
        # Constraints are checked on decoding only, and a check may have been built by hand.
        check = msgspec.msgpack.decode(msgspec.msgpack.encode(check), type=s.TapeCheck)
        require(all(x.dtype in DTYPES for x in check.inputs), "an input has an unknown dtype")
        leaves = list(zip(check.program.leaves, map(Frozen.thaw, check.inputs), strict=True))
    except (msgspec.ValidationError, ValueError) as error:
        raise InvalidProgram(f"invalid tape program: {error}.") from error
    with running_on_reference() as rehearsal:
        rehearsal.placement = check.program.placement
        for leaf, value in leaves:
            rehearsal.add_leaf(leaf, value)
        for statement in check.program.statements:
            rehearsal.add(statement)
    return rehearsal
