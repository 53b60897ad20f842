"""What `audit` returns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from tapecheck.core.display import Displayed, Section, listed
from tapecheck.core.usage import Usage
from tapecheck.core.wording import counted, printable
from tapecheck.steps.agreement import FastPath
from tapecheck.steps.incidents import IncidentKind
from tapecheck.steps.script import OpScript
from tapecheck.user.auditing.files import save

WeightStatus: TypeAlias = Literal[
    "wrong", "nonfinite", "none", "underflow", "undecided", "zero", "stopped", "unused", "right"
]

_HEADINGS: dict[IncidentKind, str] = {
    "wrong": "wrong gradient",
    "raises": "the backward pass raises",
    "nonfinite": "NaN or infinity",
    "hidden": "a path that the tape cannot see",
    "disagrees": "the fast path disagrees",
    "none": "no gradient",
    "underflow": "underflow",
    "zero": "a gradient of zeros",
    "undecided": "not decided",
    "rounding": "digits lost",
    "overwritten": "a weight is overwritten",
    "deliberate": "deliberate",
}
_STATUSES: dict[WeightStatus, str] = {
    "wrong": "wrong",
    "nonfinite": "not finite",
    "none": "without a gradient",
    "underflow": "lost to underflow",
    "undecided": "not decided",
    "zero": "all zero",
    "stopped": "stopped on purpose",
    "unused": "not needed",
    "right": "right",
}

# The terminal gets a screenful. The page has everything.
_MOST_FINDINGS_SHOWN = 4
_MOST_NAMES_SHOWN = 3


@dataclass(frozen=True, kw_only=True)
class AuditFinding:
    kind: IncidentKind
    fails: bool
    """Otherwise it is only listed."""
    op: str
    layers: Sequence[str]
    """Each in which this op, from this line, does the same. The nearest to the loss is first."""
    file: str
    line: int
    code: str
    detail: str
    fix: str
    weights: Sequence[str]
    """Those whose gradient it touches."""
    defect: str | None = None
    inside: str = ""
    """The file and line in the library that the user's line calls, if the op is there."""
    op_script: OpScript | None = field(default=None, repr=False)

    @property
    def script(self) -> str | None:
        """It runs this op alone, on the values that it had."""
        return self.op_script.text() if self.op_script else None

    @property
    def layer(self) -> str | None:
        return self.layers[0] if self.layers else None

    @property
    def heading(self) -> str:
        return _HEADINGS[self.kind] + (f": {self.op}" if self.op else "")

    @property
    def details(self) -> list[tuple[str, str]]:
        return self._details(len(self.weights) + len(self.layers))

    def section(self) -> Section:
        if self.fails:
            return Section(self.heading, self._details(_MOST_NAMES_SHOWN))
        place = f" at {self.file}:{self.line}" if self.file else ""
        layer = f" in {listed(self.layers, 1)}" if self.layers else ""
        short = [pair for pair in self._details(_MOST_NAMES_SHOWN) if pair[0] in ("why", "weights")]
        return Section(f"note, {self.heading}{layer}{place}", short)

    def _details(self, most: int) -> list[tuple[str, str]]:
        details = [
            ("layer", listed(self.layers, most)),
            ("where", self.file and f"{self.file}:{self.line}"),
            ("code", self.code),
            ("inside", self.inside),
            ("why", self.detail),
            ("defect", self.defect),
            ("weights", listed(self.weights, most)),
            ("fix", self.fix),
        ]
        return [(label, printable(text)) for label, text in details if text]


@dataclass(frozen=True, kw_only=True)
class AuditedWeight:
    name: str
    status: WeightStatus
    size: float | None
    """The Euclidean norm of its gradient."""
    resolution: float | None
    """The largest relative error that would have passed in any one op on its way."""

    @property
    def fails(self) -> bool:
        return self.status not in ("right", "zero", "stopped", "unused")

    @property
    def wording(self) -> str:
        return _STATUSES[self.status]


@dataclass(frozen=True, kw_only=True)
class AuditedLayer:
    name: str
    """Or the user's line, where there are no layers."""
    size: float
    """Of the largest gradient that one of its ops handed back."""
    error: float
    """The largest relative gap between such a gradient and differences."""
    fails: bool


@dataclass(frozen=True, kw_only=True)
class Exposure:
    """A known defect in an op that this step differentiates."""

    id: str
    title: str
    release: str
    fires: bool | None
    """On this batch. If False, it would on another. None if that could not be tried."""
    severity: str
    workaround: str
    mended_in: str | None
    op: str
    layer: str | None
    file: str
    line: int

    @property
    def heading(self) -> str:
        when = {True: "fires on this batch", False: "on another batch", None: "may fire"}[
            self.fires
        ]
        return f"known defect on {self.release}, {when}: {self.id}"

    @property
    def details(self) -> list[tuple[str, str]]:
        layer = f" in {self.layer}" if self.layer else ""
        mended = f"mended in {self.mended_in}" if self.mended_in else "not mended in any release"
        return [
            ("what", f"{self.title} ({self.severity}; {mended})"),
            ("where", printable(f"{self.op}{layer}, {self.file}:{self.line}")),
            ("way round", self.workaround),
        ]


@dataclass(frozen=True, repr=False, kw_only=True)
class AuditReport(Displayed):
    function: str
    framework: str
    """With its release, as in `tf==2.22.0`."""
    ops: int
    """How many were judged."""
    seconds: float
    weights: Sequence[AuditedWeight]
    findings: Sequence[AuditFinding]
    """The worst first."""
    layers: Sequence[AuditedLayer]
    defects: Sequence[Exposure] = ()
    paths: Sequence[FastPath] = ()
    notes: Sequence[str] = ()
    usage: Usage | None = None
    """What `check --for` needs to know of the step, if it could be recorded."""

    @property
    def ok(self) -> bool:
        """Nothing is wrong, and every weight's gradient was decided."""
        return not self.failures and all(defect.fires is False for defect in self.defects)

    @property
    def failures(self) -> list[AuditFinding]:
        return [finding for finding in self.findings if finding.fails]

    @property
    def undecided(self) -> list[str]:
        return [weight.name for weight in self.weights if weight.status == "undecided"]

    def __bool__(self) -> bool:
        return self.ok

    def __getitem__(self, name: str) -> AuditedWeight:
        by_name = {weight.name: weight for weight in self.weights}
        if name not in by_name:
            raise KeyError(f"{name} was not audited; these were: {listed(list(by_name))}")
        return by_name[name]

    def save(self, folder: str | Path, *, data: bool = False) -> Path:
        """Write the page, the scripts and `audit.json`, and give the page's path.

        They hold no path of this machine, and none of the step's values unless `data` is true.
        """
        return save(self, Path(folder), data=data)

    @property
    def verdict(self) -> str:
        if self.ok:
            return "OK"
        is_open = all(finding.kind == "undecided" for finding in self.failures)
        return "UNDECIDED" if is_open and not any(d.fires for d in self.defects) else "FAILED"

    @property
    def headline(self) -> str:
        counts = Counter(weight.status for weight in self.weights)
        tally = ", ".join(
            f"{counts[key]:,} {text}" for key, text in _STATUSES.items() if counts[key]
        )
        return f"{self.verdict}: of {counted(len(self.weights), 'gradient')}, {tally}."

    @property
    def extent(self) -> str:
        judged = f"{counted(self.ops, 'op')} of {self.function}"
        return f"Judged {judged} on {self.framework} in {self.seconds:.1f} s."

    def _headline(self) -> str:
        return self.headline

    def _sections(self) -> Sequence[Section]:
        sections = [finding.section() for finding in self.findings[:_MOST_FINDINGS_SHOWN]]
        if rest := self.findings[_MOST_FINDINGS_SHOWN:]:
            kinds = Counter(_HEADINGS[finding.kind] for finding in rest)
            tally = ", ".join(f"{kind} ({count})" for kind, count in kinds.items())
            sections.append(Section(f"{len(rest)} more, in the page and in `findings`: {tally}"))
        sections += [Section(d.heading, d.details) for d in self.defects if d.fires is not False]
        if latent := [d for d in self.defects if d.fires is False]:
            lines = [(d.id, f"{d.title} ({d.severity}, on {d.release})") for d in latent]
            heading = (
                "known defects that do not fire on this batch, but would at other values or sizes"
            )
            sections.append(Section(heading, lines[:_MOST_FINDINGS_SHOWN]))
            if len(lines) > _MOST_FINDINGS_SHOWN:
                sections.append(Section(f"{len(lines) - _MOST_FINDINGS_SHOWN} more in `defects`"))
        if self.paths:
            sections.append(Section("fast paths", [(p.name, p.summary) for p in self.paths]))
        return [*sections, *map(Section, self.notes), Section(self.extent)]
