"""A probe once it is judged, and if it fails: its cause, its words and its reproducer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from textwrap import shorten
from typing import Any, Literal, Self, assert_never

import numpy as np

from tapecheck.core.arrays import Array, entries, literal, numpy_dtype, widened
from tapecheck.core.causes import Cause, raising
from tapecheck.core.process_failure import process_failure
from tapecheck.core.showing import show, show_outcome
from tapecheck.core.verdict import MILD_KINDS, Failure, Kind, Reproducer, Verdict
from tapecheck.ops.row import HALF, spell
from tapecheck.probes.data import Probe
from tapecheck.probes.differences.rule import BASIS as DIFFERENCES
from tapecheck.probes.inputs import arrays_of, has_empty_output
from tapecheck.probes.methods import DiffMethod
from tapecheck.probes.precision import BASIS as PRECISION
from tapecheck.probes.printer import inputs_for
from tapecheck.probes.referee.result import (
    Convention,
    Differs,
    Malformed,
    OutsideSlopes,
    Unbalanced,
    WrongValue,
)
from tapecheck.probes.traits import call_traits, dtype_trait, input_class, input_rarity
from tapecheck.script import Crashed, Misplaced, Raised, Script, TimedOut, Value

_LIMITS = (
    "Limits of one-sided difference quotients of the op's forward definition, in ball arithmetic "
    "of over 400 bits. Two steps of at most 2^-100 agree, on each side that is in the domain."
)
_EXACT_CHANGE = (
    "The op is linear there and all inputs are integers, so the change of its forward definition "
    "along the direction is exact in float64."
)
_ONE_QUOTIENT = (
    "A difference quotient of the op's forward definition along the direction, with a step of "
    "2^-80, in ball arithmetic of 256 bits."
)
_DEFINITION = (
    "The op's forward definition, evaluated exactly or in ball arithmetic of at least 256 bits. "
    "The input is ordinary: a few roundings of it barely move the value."
)
_MOST_SHOWN = 16
_KINDS: dict[str, Kind] = {
    "nonfinite": "nonfinite",
    "accuracy": "accuracy",
    "convention": "convention",
}


@dataclass(frozen=True)
class Judged:
    """What came of the result of one way. A second-order probe has two such results."""

    probe: Probe
    way: DiffMethod
    status: Literal["pass", "fail", "inconclusive", "unsupported"]
    reason: str = ""
    failure: Failure | None = None
    symptom: str = ""
    """Of a failure: finer than its kind, as in `value`, `shape` or `raises-ValueError`."""
    is_slight: bool = False
    """Whether a wrong result is still within 1% of the true one."""

    @property
    def verdict(self) -> Verdict:
        return Verdict(
            status=self.status,
            reason=self.reason,
            failure=self.failure,
            op=self.probe.op,
            dtype=self.probe.dtype,
            order=self.way.order,
            ops_run=int(self.way.order == 1),  # The op runs once, however many orders are judged.
        )

    @property
    def cause(self) -> str:
        return self.failure.cause if self.failure else ""

    @property
    def is_sound(self) -> bool:
        """Whether it makes sense to judge the next order."""
        return self.status == "pass" or self.symptom == "accuracy"

    @property
    def is_grave(self) -> bool:
        return self.failure is not None and self.failure.kind not in MILD_KINDS

    def amended(self, **changes: Any) -> Self:
        """With these fields of its failure changed, if it has one."""
        return replace(self, failure=self.failure and replace(self.failure, **changes))


def cause_of(probe: Probe, way: DiffMethod, symptom: str) -> Cause:
    """Names a defect by what a probe that shows it cannot do without, once it has been shrunk.

    The rarer the input, the less is told apart. One overflow shows as 0, inf or NaN, in any call,
    dtype and source, and naming each of those would make a list of known causes endless.
    """
    op = probe.row.function
    if symptom in ("accuracy", "convention"):
        return Cause(op, symptom)
    if way.name == "jacobian" and symptom.startswith("raises") and has_empty_output(probe):
        # Vectorising over no rows breaks in a different place for each op, and is no op's fault.
        return Cause(way.name, "raises", what="empty-output")
    if probe.exponent and not probe.is_large:
        size = "tiny" if probe.exponent < 0 else "huge"
        return Cause(op, symptom, way.name, what=f"{size}-seed")
    traits = frozenset() if probe.row.is_minor else call_traits(probe.row, probe.form)
    # Beside an empty operand the others' numbers go into nothing, whatever garbage comes back.
    values = "" if "empty" in traits else input_class(probe)
    if values in ("tiny", "huge") and symptom in ("wrong", "nonfinite", "none"):
        return Cause(op, way=f"order{way.order}", what=values)
    # A source is named as the function's own row names it, and a row of options has other names.
    is_narrowed = len(probe.sources) == 1 < len(probe.row.operands) and op == probe.op
    return Cause(
        op,
        symptom,
        way.name,
        source=probe.sources[0] if is_narrowed else "",
        dtype=dtype_trait(probe.dtype),
        what=values or _unless_stored(probe) or ".".join(sorted(traits)),
    )


def _unless_stored(probe: Probe) -> str:
    """Drawn calls are endless, so all that differ from each stored one have one of two names."""
    return "" if probe.row.stores(probe.form) else "large" if probe.is_large else "drawn-call"


def cause_of_value(probe: Probe, symptom: str = "") -> Cause:
    """No way of differentiating and no source has a part in a value."""
    values = input_class(probe)
    where: str = values if values in ("", "tiny", "huge") else "special"
    if "empty" in call_traits(probe.row, probe.form):
        where = "empty"
    where = where or _unless_stored(probe)
    return Cause(probe.row.function, symptom, "value", dtype=dtype_trait(probe.dtype), what=where)


def _basis(probe: Probe) -> str:
    return _LIMITS if probe.row.exact else PRECISION if probe.dtype in HALF else DIFFERENCES


def _place(probe: Probe) -> str:
    names = probe.row.names
    if probe.is_large:
        operands = [
            f"{name} of shape {s}" for name, s in zip(names, probe.form.shapes, strict=True)
        ]
    else:
        operands = [f"{n}={entries(x.thaw())}" for n, x in zip(names, probe.operands, strict=True)]
    arguments = [f"{name}={shorten(spell(value), 200)}" for name, value in probe.form.args.items()]
    return f"{probe.op}({', '.join(operands + arguments)}) in {probe.dtype}"


def _numbers(array: Array) -> str:
    return show(array) if array.size > _MOST_SHOWN or not array.size else entries(array)


def _form(array: Array) -> str:
    return f"{array.dtype.name}{list(array.shape)}"


def _words(raised: Raised) -> str:
    return " ".join(raised.headline.split())[:200].rstrip(".")


def _expected(array: Array) -> str:
    return re.sub(r"complex\(nan, 0.0\)|nan", "any", _numbers(array))


def _closeness(expected: Array, allowed: Array) -> list[str]:
    """Lines that assert that `found` is within `allowed` of `expected`, where that is no NaN."""
    rounded = np.vectorize(lambda x: float(f"{x:.1e}"))(allowed / 1.05)
    close = "(error <= allowed) | np.isnan(expected)" if np.isnan(expected).any() else None
    return [
        f"expected = {literal(expected)}",
        f"allowed = {literal(np.asarray(rounded))}",
        "error = abs(np.asarray(0 if found is None else found).astype(complex) - expected)",
        f'assert np.all({close or "error <= allowed"}), f"found {{found}}, expected {{expected}}"',
    ]


@dataclass(frozen=True)
class FailureBuilder:
    """Writes the failures of one run, `script`, about the result that `way` gives."""

    probe: Probe
    way: DiffMethod
    script: Script
    ran: DiffMethod | None

    def _fails(
        self,
        symptom: str,
        what: str,
        expected: str,
        observed: str,
        assertions: Sequence[str] = (),
        basis: str = "",
    ) -> Judged:
        probe = self.probe
        weighted = " with the script's weights" if probe.seed or probe.exponent else ""
        failure = Failure(
            kind="raises" if symptom.startswith("raises") else _KINDS.get(symptom, "wrong"),
            cause=str(cause_of(probe, self.way, symptom)),
            summary=f"{_place(probe)}: the {self.way.phrase}{weighted} {what}.",
            expected=expected,
            observed=observed,
            basis=basis or _basis(probe),
            reproducer=self._reproducer(assertions),
            op=probe.op,
            dtype=probe.dtype,
            order=self.way.order,
            oddness=input_rarity(probe),
        )
        return Judged(probe, self.way, "fail", failure=failure, symptom=symptom)

    def _reproducer(self, assertions: Sequence[str] = ()) -> Reproducer:
        inputs = inputs_for(self.probe, self.ran.name if self.ran else None)
        return Reproducer(self.script.source, inputs, "\n".join(assertions))

    def no_answer(self, outcome: Crashed | TimedOut | Misplaced) -> Judged:
        probe, way = self.probe, self.way
        if isinstance(outcome, Misplaced):
            return Judged(probe, way, "unsupported", outcome.why)
        failure = process_failure(outcome, self._reproducer(), probe.op)
        cause = str(cause_of(probe, way, failure.kind))
        failure = replace(failure, cause=cause, op=probe.op, dtype=probe.dtype, order=way.order)
        return Judged(probe, way, "fail", failure=failure, symptom=failure.kind)

    def raises(self, raised: Raised, truth: list[Array] | None) -> Judged:
        what = f"raises {raised.types[0]} after a good forward pass: {_words(raised)}"
        expected = "a gradient" if truth is None else ", ".join(map(_numbers, truth))
        return self._fails(raising(raised.types[0]), what, expected, show_outcome(raised))

    def raises_in_the_call(self, raised: Raised) -> Judged:
        symptom = raising(raised.types[0])
        what = f"the op itself raises {raised.types[0]}: {_words(raised)}"
        basis = "The op has a value there, and this exception is no way of declining the call."
        judged = self._fails(symptom, what, "a value", show_outcome(raised), basis=basis)
        return self._of_the_op(judged, what, symptom)

    def about_value(self, ruling: Malformed | WrongValue, outputs: list[Value]) -> Judged:
        if isinstance(ruling, Malformed):
            return self._malformed(ruling, outputs)
        true, allowed, found = ruling.expected, ruling.allowed, outputs[ruling.part]
        place = f"output {ruling.part} " if len(outputs) > 1 else ""
        lines = [f"found = np.asarray(result[0][{ruling.part}])"]
        is_wrong = ~(np.abs(widened(found) - true) <= allowed) & ~np.isnan(true)
        kind = "wrong" if np.isfinite(found[is_wrong]).all() else "nonfinite"
        if true.size > _MOST_SHOWN:
            at = tuple(np.argwhere(is_wrong)[0].tolist())
            true, allowed, found = (np.asarray(array[at]) for array in (true, allowed, found))
            place, lines = f"{place}at {list(at)} ".lstrip(), [f"{lines[0]}{list(at)}"]
        expected, observed = _expected(true), _numbers(found)
        what = f"{place or 'it '}is {observed}"
        lines += _closeness(true, allowed)
        return self._wrong_value(kind, what, expected, observed, lines, _DEFINITION)

    def spoiled_value(self, outputs: list[Value]) -> Judged:
        """For an op without a definition."""
        lines = [
            f"assert len(result[0]) == {self.probe.row.outputs}, result",
            "found = [np.asarray(y) for y in result[0]]",
            'assert all(y.dtype.kind not in "OSU" and np.isfinite(y).all() for y in found), found',
        ]
        kind = "nonfinite" if all(isinstance(y, np.ndarray) for y in outputs) else "wrong"
        basis = "The op has no definition here, but gives tensors, finite at its plainest input."
        shown = show(outputs)
        return self._wrong_value(kind, f"it is {shown}", "finite tensors", shown, lines, basis)

    def _malformed(self, ruling: Malformed, outputs: list[Value]) -> Judged:
        expected = ", ".join(f"a tensor of shape {shape}" for shape in ruling.shapes)
        forms = (_form(y) if isinstance(y, np.ndarray) else show(y) for y in outputs)
        observed = ", ".join(forms) or "nothing"
        lines = [
            'assert all(hasattr(y, "numpy") or hasattr(y, "__array__") for y in result[0]), result',
            "found = [np.asarray(y) for y in result[0]]",
            'assert not any(y.dtype.kind in "OSU" for y in found), found',
            f"assert [y.shape for y in found] == {ruling.shapes}, found",
        ]
        basis = "The op's forward definition gives arrays of these shapes."
        return self._wrong_value("wrong", f"it is {observed}", expected, observed, lines, basis)

    def _wrong_value(
        self, kind: str, what: str, expected: str, observed: str, lines: list[str], basis: str
    ) -> Judged:
        """It is counted at the first order, which it keeps from being judged."""
        what = f"the value is wrong: {what}, expected {expected}"
        judged = self._of_the_op(self._fails(kind, what, expected, observed, lines, basis), what)
        return replace(judged, way=self.way.first_order, symptom="value")

    def _of_the_op(self, judged: Judged, what: str, symptom: str = "") -> Judged:
        """The fault is in the forward pass, so its cause and its words name no derivative."""
        cause = str(cause_of_value(self.probe, symptom))
        return judged.amended(cause=cause, summary=f"{_place(self.probe)}: {what}.", order=0)

    def about(
        self, ruling: Differs | OutsideSlopes | Unbalanced | Convention, found: list[Array | None]
    ) -> Judged:
        match ruling:
            case Differs():
                return self._differs(ruling, found[ruling.part])
            case OutsideSlopes():
                return self._outside(ruling, found)
            case Unbalanced():
                return self._unbalanced(ruling)
            case Convention(why):
                return self._convention(why, found)
            case _:
                assert_never(ruling)

    def _of_part(self, part: int) -> str:
        if self.way.gives == "sources" and len(self.probe.row.operands) > 1:
            return f"for {self.probe.sources[part]} "
        return f"(part {part}) " if part else ""

    def _differs(self, ruling: Differs, found: Array | None) -> Judged:
        lines = [f"found = result[{self.way.order}][{ruling.part}]"]
        symptom, basis = ruling.symptom, ""
        if symptom in ("shape", "dtype"):
            assert found is not None
            expected, observed = f"{ruling.dtype}{list(ruling.expected.shape)}", _form(found)
            lines += [
                "form = (np.asarray(found).dtype.name, np.asarray(found).shape)",
                f"assert form == {(ruling.dtype, ruling.expected.shape)}, form",
            ]
            basis = "A derivative has the shape and dtype of the tensor that it belongs to."
        else:
            expected = _expected(ruling.expected)
            observed = _all([found])
            lines += _closeness(ruling.expected, ruling.allowed)
        what = f"{self._of_part(ruling.part)}is {observed}, expected {expected}"
        judged = self._fails(symptom, what, expected, observed, lines, basis)
        if symptom == "wrong":
            error = np.nanmax(np.abs(found - ruling.expected))
            return replace(judged, is_slight=bool(error < np.nanmax(np.abs(ruling.expected)) / 100))
        size = numpy_dtype(ruling.dtype).itemsize
        if symptom == "dtype" and found is not None and found.itemsize > size:
            # It comes of a library's rules of promotion, which all of its ops share.
            return judged.amended(cause=str(Cause("derivative", "widened")))
        return judged

    def _outside(self, ruling: OutsideSlopes, found: list[Array | None]) -> Judged:
        direction = ", ".join(map(_numbers, ruling.direction))
        expected = f"from {ruling.low:.4g} to {ruling.high:.4g} along {direction}"
        lines = [
            f"direction = [{', '.join(map(literal, ruling.direction))}]",
            "pairs = [(g, d) for g, d in zip(result[1], direction) if g is not None]",
            "slope = sum(np.vdot(d, np.asarray(g).astype(complex)).real for g, d in pairs)",
            f"assert {ruling.low!r} <= slope <= {ruling.high!r}, slope",
        ]
        what = f"is {_all(found)}, which is no subgradient: it should be {expected}"
        basis = f"When equal inputs move together, these are the two sides' slopes. {_LIMITS}"
        return self._fails("wrong", what, expected, _all(found), lines, basis)

    def _unbalanced(self, ruling: Unbalanced) -> Judged:
        lines = [
            f"direction = {literal(arrays_of(self.probe).directions[ruling.part])}",
            f"found = result[1][{ruling.part}]",
            "slope = np.sum(np.asarray(0 if found is None else found).astype(float) * direction)",
            f"assert abs(slope - {ruling.expected!r}) <= {ruling.allowed!r}, slope",
        ]
        expected, observed = f"{ruling.expected:.10g}", f"{ruling.found:.10g}"
        what = f"{self._of_part(ruling.part)}is {observed} along one direction, expected {expected}"
        basis = _ONE_QUOTIENT if self.probe.row.curved else _EXACT_CHANGE
        return self._fails("wrong", what, expected, observed, lines, basis)

    def _convention(self, why: str, found: list[Array | None]) -> Judged:
        choice = [np.zeros(()) if array is None else widened(array) for array in found]
        lines = [
            "# No answer is the right one. This fails for as long as the same one is given.",
            f"choice = [{', '.join(map(literal, choice))}]",
            f"found = [0 if g is None else g for g in result[{self.way.order}]]",
            "found = [np.asarray(g).astype(complex) for g in found]",
            "same = [np.allclose(g, c, rtol=0.01, equal_nan=True) for g, c in zip(found, choice)]",
            'assert not all(same), f"the convention is {found}"',
        ]
        what = f"is {_all(found)} by convention: {why}"
        return self._fails("convention", what, "no single value", _all(found), lines)


def _all(found: list[Array | None]) -> str:
    return ", ".join("None" if array is None else _numbers(array) for array in found)
