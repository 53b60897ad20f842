"""Which catalogued defects touch a step: by its ops, their dtypes, its order and its modes."""

import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from operator import attrgetter

from packaging.version import Version

from tapecheck.core.defects import Defect, catalogue, checked_releases, measurements
from tapecheck.user.auditing.incidents import Incident
from tapecheck.user.auditing.passage import Passage
from tapecheck.user.functions.base import FrameworkName

# Causes that begin so are about the tape or a Jacobian, and name no op.
_NO_OP = ("tape", "kink", "target", "jacobian")

# A cause that ends in another word needs some argument or shape, which training does not change.
_VALUES = frozenset({"zero", "point", "tie", "degenerate", "ill-conditioned", "tiny", "huge"})

# Operators reach these without passing through the function of that name.
_ALIASES = {"divide": {"real_div", "div", "true_divide"}}

# A row that is one function around another, and what makes the outer one fail.
_NESTED = {"recompute_grad.dropout": ("recompute_grad", "random")}

_SYMPTOMS = {
    "wrong": ("wrong", "shape", "dtype", "none", "order"),
    "nonfinite": ("nonfinite", "order"),
    "raises": ("raises", "crash"),
}


@dataclass(frozen=True)
class KnownCause:
    """A cause of the catalogue, taken apart: `op/symptom/way[/d_source][/complex][/what]`."""

    defect: Defect
    text: str

    @cached_property
    def parts(self) -> list[str]:
        op, *rest = self.text.split("/")
        op, *trait = _NESTED.get(op, (op,))
        return [op, *rest, *trait]

    @property
    def op(self) -> str:
        return self.parts[0]

    @property
    def order(self) -> int:
        """0 for the ways of differentiating that a training step does not use."""
        orders = {"order1": 1, "order2": 2, "gradient": 1, "second": 2}
        return next((orders[part] for part in self.parts[1:3] if part in orders), 0)

    @property
    def source(self) -> str | None:
        return next((part[2:] for part in self.parts[2:] if part.startswith("d_")), None)

    @property
    def what(self) -> str | None:
        rest = self.parts[2 if self.parts[1].startswith("order") else 3 :]
        plain = (x for x in rest if x not in ("complex", "half") and not x.startswith("d_"))
        return next(plain, None)

    @property
    def needs_values(self) -> bool:
        return self.what in _VALUES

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
        shown = measured.reach.ordinary.get("gradient" if self.order == 1 else "second", [])
        is_exact = self.what not in ("tiny", "huge") and {"float64", "complex128"} & {*shown}
        return bool(is_exact or {*dtypes} & {*shown})

    def applies_to(self, passage: Passage) -> bool:
        dtypes = " ".join(passage.dtypes)
        for word, mark in [("complex", "complex"), ("half", "float16")]:
            if word in self.parts[2:] and mark not in dtypes:
                return False
        names = _functions(self.defect.framework, self.op)
        called = {_plain(name) for name in _called(passage)}
        if called.isdisjoint(map(_plain, names)) or (self.order == 2 and not passage.is_twice):
            return False
        if self.order == 1 and _plain(passage.origin.derives) in map(_plain, names):
            return self.is_bare(passage)  # It is a part of that function's gradient, not of it.
        is_told = self.source and self.order == 1 and self.is_bare(passage)
        return not is_told or _position(self.op, self.source) in (None, *passage.positions)

    def is_bare(self, passage: Passage) -> bool:
        """Whether the op is the whole function, and not one of several that it runs."""
        names = {_plain(name) for name in _functions(self.defect.framework, self.op)}
        innermost = (passage.op, *passage.origin.within[-1:])
        return bool(passage.positions) and not names.isdisjoint(map(_plain, innermost))

    def explains(self, incident: Incident, passage: Passage) -> bool:
        if not self.parts[1].startswith(_SYMPTOMS.get(incident.kind, ())):
            return False
        return self.what not in ("tiny", "huge", "zero", "random") or self.what in passage.traits


@dataclass(frozen=True)
class Contact:
    """A cause, and an op of the step that it may touch."""

    cause: KnownCause
    passage: Passage

    @property
    def incidents(self) -> list[Incident]:
        seen = self.passage.incidents
        return [x for x in seen if x.sources and self.cause.explains(x, self.passage)]

    @property
    def fires(self) -> bool | None:
        """A library's `stop_gradient` can spoil a second derivative while each op is right."""
        cause = self.cause
        is_unseen = cause.order == 2 and cause.parts[1] == "wrong" and cause.what is None
        return bool(self.incidents) or (
            None
            if is_unseen and not cause.is_bare(self.passage) and not self.passage.origin.derives
            else False
        )


def contacts(framework: FrameworkName, passages: Sequence[Passage]) -> Iterator[Contact]:
    by_name: dict[str, list[Passage]] = {}
    for passage in passages:
        for name in _called(passage):
            by_name.setdefault(_plain(name), []).append(passage)
    for cause in _causes(framework):
        near = (by_name.get(_plain(name), ()) for name in _functions(framework, cause.op))
        for passage in dict.fromkeys(passage for some in near for passage in some):
            if cause.applies_to(passage):
                yield Contact(cause, passage)


def causes_of(framework: FrameworkName, op: str, within: Sequence[str]) -> Iterator[KnownCause]:
    """Those of the first order that name this op, or a function around it."""
    called = {_plain(name) for name in (op, *within)}
    for cause in _causes(framework):
        if cause.order == 1 and called.intersection(map(_plain, _functions(framework, cause.op))):
            yield cause


def wholes(framework: FrameworkName) -> set[str]:
    """Functions that go wrong where each of their ops, at its kink, takes a fair slope."""
    causes = _causes(framework) if framework == "tf" else ()
    kinked = (x for x in causes if x.order == 1 and x.parts[1] == "wrong" and x.needs_values)
    return {name for cause in kinked for name in _functions(framework, cause.op)}


@cache
def _causes(framework: str) -> list[KnownCause]:
    own = (defect for defect in catalogue().values() if defect.framework == framework)
    causes = [KnownCause(defect, text) for defect in own for text in defect.causes]
    causes = [cause for cause in causes if cause.op not in _NO_OP and cause.order]
    # Where a defect names the operand that it spoils, its cause for all operands adds nothing.
    precise = {(x.defect.id, x.op, x.order, x.what) for x in causes if x.source}
    return [x for x in causes if x.source or (x.defect.id, x.op, x.order, x.what) not in precise]


@cache
def _functions(framework: str, op: str) -> frozenset[str]:
    """What the framework's own code calls this op."""
    last = op.rpartition(".")[2]
    names = {last, *_ALIASES.get(op, ())}
    if framework == "tf":
        with suppress(AttributeError):
            names.add(attrgetter(op)(sys.modules["tensorflow"]).__name__)
    elif f".{last}(" not in (spelling := _jax_spelling(op)):
        called = re.search(r"\b(?:jnp|jax)[\w.]*\.(\w+)\(", spelling)
        names = {called[1], *_ALIASES.get(op, ())} if called else names
    return frozenset(names)


def _jax_spelling(op: str) -> str:
    from tapecheck.ops.table import OPS

    row = OPS.get(op)
    spelling = row and (row.jax(row.calls[0].args) if callable(row.jax) else row.jax)
    return spelling or ""


@cache
def _position(op: str, source: str) -> int | None:
    from tapecheck.ops.table import OPS

    names = [operand.name for operand in OPS[op].operands] if op in OPS else []
    return names.index(source) if source in names else None


def _called(passage: Passage) -> set[str]:
    return {passage.op, passage.origin.derives, *passage.origin.within}


def _plain(name: str) -> str:
    """`Xlogy` is `xlogy`, and `MaxPool3D` is `max_pool3d`."""
    return name.replace("_", "").lower()
