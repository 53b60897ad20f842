"""What `check_gradient` returns and raises."""

import linecache
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from tapecheck.core.arrays import Array, entries
from tapecheck.core.display import Displayed, Section, listed
from tapecheck.core.showing import show
from tapecheck.core.verdict import Kind, Verdict
from tapecheck.core.wording import counted

GUESS = "Perhaps "
"""Begins a hint that is no more than that."""

ENTRIES_ALONE = 12
"""A random direction weighs all entries at once, but the large ones drown the small."""

_MOST_INPUTS_SHOWN = 8
_MOST_NAMES_SHOWN = 20
_MOST_WEIGHTS_SHOWN = 64


@dataclass(frozen=True)
class Check:
    """The gradient of one argument or variable, along one direction, at one input."""

    name: str
    given: bool
    """At the input as the user gave it."""
    verdict: Verdict
    resolution: float = 0.0
    """For a pass: the largest relative error that would have gone unseen."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Mismatch(Displayed):
    function: str
    kind: Kind
    order: int
    name: str
    """The argument or variable."""
    entry: str
    inputs: Mapping[str, Array]
    given: bool
    cotangents: Sequence[Sequence[Array]]
    observed: str
    true: str
    hint: str = ""
    variables: Collection[str] = ()
    """The inputs that are not arguments."""
    op: str | None = None
    """Where it goes wrong, if that was found. The rest are about this op."""
    layer: str | None = None
    file: str = ""
    line: int = 0
    why: str = ""
    script: str | None = None

    def _headline(self) -> str:
        fault = {"wrong": "is wrong", "nonfinite": "is not finite"}.get(self.kind, self.kind)
        return f"The {derivative(self.order)} of {self.function} {fault}."

    def _sections(self) -> Sequence[Section]:
        hint = "" if self.hint == self.why else self.hint
        found = [("observed", self.observed), ("true", self.true), ("hint", hint)]
        place = [
            ("layer", self.layer),
            ("where", self.file and f"{self.file}:{self.line}"),
            ("code", linecache.getline(self.file, self.line).strip()),
            ("why", self.why),
        ]
        culprit = Section(f"in {self.op or 'this line'}", [(a, b) for a, b in place if b])
        # A model has hundreds of variables: only one that is itself at fault is shown, and first.
        names = [name for name in self.inputs if name == self.name or name not in self.variables]
        names = sorted(names, key=lambda name: name != self.name)[:_MOST_INPUTS_SHOWN]
        inputs = [(name, show(self.inputs[name])) for name in names]
        inputs += [
            (
                "cotangent" if order == 1 else f"cotangent {order}",
                ", ".join(map(_weights, seeds[:4])),
            )
            for order, seeds in enumerate(self.cotangents, start=1)
        ]
        return [
            *([] if self.op is None else [culprit]),
            Section(f"with respect to {self.entry}", [pair for pair in found if pair[1]]),
            Section("at the input given" if self.given else "near the input given", inputs),
        ]


@dataclass(frozen=True, repr=False, kw_only=True)
class GradientReport(Displayed):
    function: str
    order: int
    names: Sequence[str]
    checks: Sequence[Check]
    notes: Sequence[str]
    sampled: Collection[str] = ()
    """The names of those whose entries were not each checked alone."""

    @property
    def undecided(self) -> list[str]:
        """The arguments and variables for which, at some order, no check could be decided."""
        orders = range(1, self.order + 1)
        passed = {(check.name, check.verdict.order) for check in self.passes}
        return [name for name in self.names if any((name, k) not in passed for k in orders)]

    @property
    def passes(self) -> list[Check]:
        return [check for check in self.checks if check.verdict.status == "pass"]

    @property
    def status(self) -> Literal["pass", "inconclusive"]:
        return "inconclusive" if self.undecided else "pass"

    def _headline(self) -> str:
        if self.undecided:
            return f"Cannot decide the gradient of {self.function} for {listed(self.undecided)}."
        extent = "" if self.order == 1 else f" up to order {self.order}"
        return f"The gradient of {self.function} is right{extent} wherever it could be decided."

    def _sections(self) -> Sequence[Section]:
        undecided = set(self.undecided)
        names = (
            self.names
            if len(self.names) <= _MOST_NAMES_SHOWN
            else sorted(self.names, key=lambda name: name not in undecided)[:_MOST_NAMES_SHOWN]
        )
        sections = [self._section(name, k + 1) for k in range(self.order) for name in names]
        if more := len(self.names) - len(names):
            sections.append(Section(f"and {more} more, in `checks`"))
        return [*sections, Section("notes", [("-", note) for note in self.notes])]

    def _section(self, name: str, order: int) -> Section:
        checks = [c for c in self.checks if (c.name, c.verdict.order) == (name, order)]
        passes = [c.resolution for c in checks if c.verdict.status == "pass"]
        heading = name if self.order == 1 else f"{name}, order {order}"
        heading += f": {len(passes)} of {counted(len(checks), 'check')} passed"
        if passes:
            heading += f", to a relative error of {max(passes):.0e}"
            heading += " of the whole, not of each entry" if name in self.sampled else ""
        doubts = Counter((c.given, c.verdict.reason) for c in checks if c.verdict.reason)
        return Section(
            heading,
            [
                (f"{count} undecided", f"{'at' if given else 'near'} the input given, {reason}")
                for (given, reason), count in doubts.items()
            ],
        )


class WrongGradient(AssertionError):
    """The gradient is not the derivative of the function."""

    def __init__(self, mismatch: Mismatch) -> None:
        super().__init__(mismatch)
        self.mismatch = mismatch


class Undecided(AssertionError):
    """Nothing could be decided. That is no evidence of a fault, but it is not a pass either."""


class UndecidedWarning(UserWarning):
    """Some arguments passed, and nothing could be decided for others."""


def _weights(cotangent: Array) -> str:
    """Without a dtype where that fits: a cotangent is cast to that of its output."""
    return entries(cotangent) if cotangent.size <= _MOST_WEIGHTS_SHOWN else show(cotangent)


def derivative(order: int) -> str:
    return {1: "gradient", 2: "second derivative"}.get(order, f"derivative of order {order}")
