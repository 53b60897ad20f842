"""What `compare` returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tapecheck.core.display import Displayed, Section, listed
from tapecheck.user.parting import Parting

Agreement = Literal["same", "rounding", "convention", "different"]
ORDINALS = ("first", "second")
BEST_FIRST: tuple[Agreement, ...] = ("same", "rounding", "convention", "different")


@dataclass(frozen=True, kw_only=True)
class Difference:
    """How the two gradients for one argument, or one array of a nest, relate."""

    kind: Agreement
    name: str = ""
    why: str = ""
    rule: str | None = None
    right: str | None = None
    """For `different`, whose gradient is the derivative of its own function, if that is known: the
    name of a side, `both` or `neither`."""
    entry: str = ""
    found: tuple[str, str] = ("", "")
    """What each side gives there."""
    true: str = ""

    @property
    def rank(self) -> int:
        return BEST_FIRST.index(self.kind)


@dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    """Iterate for the differences, or index by an argument's name or by position among them."""

    differences: Sequence[Difference]
    values: str = ""
    """How the functions' own values differ, if by more than rounding."""
    left_out: Sequence[str] = ()
    """Numbers that were taken for settings, and weights with no counterpart in the port."""
    sides: Mapping[str, str] = field(
        default_factory=lambda: dict(zip(ORDINALS, ORDINALS, strict=True))
    )
    """The title of each, by its name."""
    parting: Parting | None = None
    """If they are different: the first layer at which they part, where that could be found."""

    @property
    def kind(self) -> Agreement:
        """The worst of all. Functions whose values differ are different, whatever their slopes."""
        return "different" if self.values else BEST_FIRST[max(d.rank for d in self)]

    def __iter__(self) -> Iterator[Difference]:
        return iter(self.differences)

    def __len__(self) -> int:
        return len(self.differences)

    def __getitem__(self, argument: str | int) -> Difference:
        if isinstance(argument, int):
            return self.differences[argument]
        by_name = {difference.name: difference for difference in self}
        if argument not in by_name:
            raise KeyError(f"{argument} was not compared; these were: {listed(list(by_name))}")
        return by_name[argument]

    def _headline(self) -> str:
        extent = f", with {len(self.left_out)} not compared" if self.left_out else ""
        return f"{' against '.join(self.sides.values())}: {self.kind}{extent}."

    def _sections(self) -> Sequence[Section]:
        sections = [Section("values: different", [("why", self.values)])] if self.values else []
        if self.parting:
            what = "values" if self.parting.is_forward else "gradients, from the result back,"
            places = list(zip(self.sides.values(), self.parting.places, strict=True))
            sections.append(Section(f"the {what} first part in {self.parting.layer}", places))
        right = {**self.sides, "both": "each, for its own function", "": "cannot be decided"}
        for d in self:
            details = [
                ("why", d.why),
                ("rule", d.rule),
                ("at", d.entry),
                *zip(self.sides.values(), d.found, strict=True),
                ("true", d.true),
                ("right", right.get(d.right or "", d.right) if d.kind == "different" else None),
            ]
            shown = [(label, text) for label, text in details if text]
            sections.append(Section(f"{d.name}: {d.kind}", shown))
        if any(d.entry for d in self):
            sections.append(Section("The numbers shown are weighted by a random cotangent."))
        if self.left_out:
            sections.append(Section(f"not compared: {listed(self.left_out)}"))
        return sections
