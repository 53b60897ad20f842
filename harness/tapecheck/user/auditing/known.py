"""Which catalogued defects touch a step: by its ops, their dtypes, its order and its modes."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from packaging.version import Version

from tapecheck.core.causes import Cause
from tapecheck.core.defects import Defect, catalogue, checked_releases, measurements
from tapecheck.frameworks.registry import frameworks
from tapecheck.live.seam import Live
from tapecheck.ops.arguments import ABSENT
from tapecheck.ops.table import OPS
from tapecheck.probes.printer import ProbePrinter, expression
from tapecheck.probes.values import plain
from tapecheck.steps.incidents import Incident
from tapecheck.steps.records import JudgedOp

# Causes that begin so are about the tape or a Jacobian, and name no op.
_NO_OP = ("tape", "kink", "target", "jacobian")

# Operators reach these without passing through the function of that name.
_ALIASES = {"divide": {"real_div", "div", "true_divide"}}

# A row that is one function around another, and what makes the outer one fail.
_NESTED = {"recompute_grad.dropout": ("recompute_grad", "random")}

_ARITHMETIC = frozenset({"mul", "div", "realdiv", "sqrt", "rsqrt", "exp", "log", "pow", "square"})

# A sum in bfloat16 takes in no term that is 256 times smaller, and it takes several to show that.
_FEWEST_THAT_STALL = 1024

_TRAINING_WAYS = ("order1", "order2", "gradient", "second")

# A cause that names no symptom stands for any bad number.
_SYMPTOMS = {
    "wrong": ("wrong", "shape", "dtype", "none", ""),
    "nonfinite": ("nonfinite", ""),
    "raises": ("raises", "crash"),
}


@dataclass(frozen=True)
class KnownCause:
    """A cause of the catalogue."""

    defect: Defect
    text: str
    parts: Cause
    names: frozenset[str]
    """What the framework's own code calls its op, made `plain_name`."""

    def is_live(self, release: str, modes: Collection[str]) -> bool:
        """A release that was never checked is taken to be like the last before it that was."""
        measured = measurements().get((self.defect.framework, self.text))
        if measured is None:
            return True
        checked = checked_releases(self.defect.framework)
        minor = Version(release).release[:2]
        like = [one for one in checked if Version(one).release[:2] <= minor][-1:] or checked[:1]
        return any(like[0] in seen for mode, seen in measured.releases.items() if mode in modes)

    def is_within_training(self, dtypes: Collection[str]) -> bool:
        """Whether it shows at ordinary values. What float64 gets wrong there, all floats do."""
        measured = measurements().get((self.defect.framework, self.text))
        if measured is None:
            return True
        shown = measured.reach.ordinary.get("gradient" if self.parts.order == 1 else "second", [])
        is_exact = self.parts.what not in ("tiny", "huge") and {"float64", "complex128"} & {*shown}
        return bool(is_exact or {*dtypes} & {*shown})

    def applies_to(self, judged: JudgedOp) -> bool:
        parts = self.parts
        mark = {"half": "float16"}.get(parts.dtype, parts.dtype)
        if mark not in " ".join(judged.dtypes) or (parts.order == 2 and not judged.is_twice):
            return False
        if parts.order == 1 and plain_name(judged.origin.derives) in self.names:
            return self.is_bare(judged)  # It is a part of that function's gradient, not of it.
        is_told = parts.source and parts.order == 1 and self.is_bare(judged)
        return not is_told or _position(parts) in (None, *judged.positions)

    def is_bare(self, judged: JudgedOp) -> bool:
        """Whether the op is the whole function, and not one of several that it runs."""
        innermost = (judged.op, *judged.origin.within[-1:])
        return bool(judged.positions) and not self.names.isdisjoint(map(plain_name, innermost))

    def explains(self, incident: Incident, judged: JudgedOp) -> bool:
        what, symptom = self.parts.what, "raises" if self.parts.error else self.parts.symptom
        if self.parts.needs_size and incident.kind == "rounding":
            return _is_large(judged)
        if symptom not in _SYMPTOMS.get(incident.kind, ()):
            return False
        return what not in ("tiny", "huge", "zero", "random") or what in judged.traits


@dataclass(frozen=True)
class Contact:
    """A cause, and an op of the step that it may touch."""

    cause: KnownCause
    judged: JudgedOp

    @property
    def incidents(self) -> list[Incident]:
        seen = self.judged.incidents
        return [x for x in seen if x.sources and self.cause.explains(x, self.judged)]

    def shows_as(self, incident: Incident) -> bool:
        """Whether it would explain this fault of the compiled step."""
        parts, judged = self.cause.parts, self.judged
        if parts.error:
            return incident.kind == "raises" and parts.error in incident.detail
        if incident.kind == "raises":
            return False
        if parts.needs_size:
            return (
                _is_large(judged)
                and incident.origin.layer == judged.origin.layer
                and incident.origin.own == judged.origin.own
            )
        if incident.op:
            return incident.origin.own == judged.origin.own
        return bool(incident.sources & judged.sources) and parts.what not in ("tiny", "huge")

    @property
    def fires(self) -> bool | None:
        """A library's `stop_gradient` can spoil a second derivative while each op is right."""
        cause = self.cause
        is_unseen = (cause.parts.order, cause.parts.symptom, cause.parts.what) == (2, "wrong", "")
        return bool(self.incidents) or (
            None
            if is_unseen and not cause.is_bare(self.judged) and not self.judged.origin.derives
            else False
        )


def contacts(live: Live, judged_ops: Sequence[JudgedOp]) -> Iterator[Contact]:
    by_name: dict[str, list[JudgedOp]] = {}
    calls: dict[object, set[str]] = {}
    for judged in judged_ops:
        calls.setdefault((judged.origin.file, judged.origin.line), set()).update(judged.parts)
        for name in {judged.op, judged.origin.derives, *judged.origin.within}:
            by_name.setdefault(plain_name(name), []).append(judged)
    for cause in _causes(live):
        for judged in dict.fromkeys(
            x for name in sorted(cause.names) for x in by_name.get(name, ())
        ):
            if cause.applies_to(judged) and (
                judged.incidents or _can_meet(live, cause, judged, calls)
            ):
                yield Contact(cause, judged)


def _can_meet(
    live: Live, cause: KnownCause, judged: JudgedOp, calls: Mapping[object, set[str]]
) -> bool:
    """A defect that needs an option, such as `max_norm`, needs the arithmetic which that adds."""
    if cause.parts.needs_size and cause.parts.source and len(judged.shapes) == 1:
        return False  # No operand is spread over another, so no gradient is a long sum.
    if cause.is_bare(judged) and len(judged.parts) == 1:
        return True
    ran = calls[judged.origin.file, judged.origin.line]
    needs = _arithmetic(live, cause.parts.op, cause.parts.source, cause.parts.needs_values)
    return not needs or any(ops <= ran for ops in needs)


@cache
def _arithmetic(live: Live, op: str, source: str, needs_values: bool) -> list[set[str]]:
    """For each call of the row that can show such a defect, the ops of it that compute."""
    row, printer = OPS.get(op), frameworks()[live.name].part(ProbePrinter)
    if not (row and printer):
        return []
    found = []
    for call in row.calls:
        if source and call.shapes[row.names.index(source)] == ABSENT:
            continue
        with suppress(Exception):  # This release may lack it.
            operands = dict(zip(row.names, plain(row, call, "float32"), strict=True))
            ops = live.ops_of(expression(printer, row, call) or "", operands)
            found.append({name for name in ops if plain_name(name) in _ARITHMETIC})
    # No value can spoil a call that only moves entries about.
    return [ops for ops in found if ops] if needs_values else found


def causes_of(live: Live, op: str, within: Sequence[str]) -> list[KnownCause]:
    """Those of the first order that name this op, or a function around it."""
    called = {plain_name(name) for name in (op, *within)}
    return [x for x in _causes(live) if x.parts.order == 1 and called & x.names]


def wholes(live: Live) -> set[str]:
    """Functions that go wrong where each of their ops, at its kink, takes a fair slope."""
    first = (x.parts for x in _causes(live) if x.parts.order == 1)
    kinked = (x for x in first if x.symptom == "wrong" and x.needs_values)
    return {name for cause in kinked for name in live.names_of(cause.op)}


@cache
def _causes(live: Live) -> list[KnownCause]:
    causes = []
    for defect in (x for x in catalogue().values() if x.framework == live.name):
        for text in defect.causes:
            parts = Cause.parse(text)
            op, what = _NESTED.get(parts.op, (parts.op, parts.what))
            if op not in _NO_OP and parts.way in _TRAINING_WAYS:
                names = frozenset(map(plain_name, {*live.names_of(op), *_ALIASES.get(op, ())}))
                causes.append(KnownCause(defect, text, replace(parts, op=op, what=what), names))

    def kin(cause: KnownCause) -> object:
        return cause.defect.id, cause.parts.op, cause.parts.order, cause.parts.what

    # Where a defect names the operand that it spoils, its cause for all operands adds nothing.
    precise = {kin(cause) for cause in causes if cause.parts.source}
    return [cause for cause in causes if cause.parts.source or kin(cause) not in precise]


def _is_large(judged: JudgedOp) -> bool:
    return max(map(math.prod, judged.shapes), default=0) > _FEWEST_THAT_STALL


def _position(cause: Cause) -> int | None:
    names = OPS[cause.op].names if cause.op in OPS else ()
    return names.index(cause.source) if cause.source in names else None


def plain_name(name: str) -> str:
    """`Xlogy` is `xlogy`, and `MaxPool3D` is `max_pool3d`."""
    return name.replace("_", "").lower()
