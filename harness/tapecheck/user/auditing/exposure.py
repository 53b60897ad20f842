"""From the defects that a step's ops may have, to those that fire on this batch or could later."""

from collections.abc import Collection, Mapping, Sequence

from packaging.version import Version

from tapecheck.core.defects import checked_releases
from tapecheck.core.errors import UsageError
from tapecheck.core.reach import gravity
from tapecheck.frameworks import parse_subject
from tapecheck.live.clock import TimeBudget
from tapecheck.live.seam import Live
from tapecheck.live.step import Operation
from tapecheck.steps.incidents import Incident
from tapecheck.steps.records import JudgedOp
from tapecheck.steps.trials import outcomes_of
from tapecheck.subject import environments
from tapecheck.user.auditing.known import Contact, causes_of, contacts
from tapecheck.user.auditing.report import Exposure


class TargetRelease:
    """One release of the framework, and the modes in which the step runs on it."""

    def __init__(self, live: Live, number: str, modes: Collection[str]) -> None:
        self.live, self.number, self.modes = live, number, modes
        self.name = f"{live.name}=={number}"
        self.python: str | None = None

    @classmethod
    def other(cls, text: str, live: Live, modes: Collection[str]) -> "TargetRelease":
        """It is installed now, if it is not in the cache."""
        subject = parse_subject(text) if isinstance(text, str) and "," not in text else None
        if not subject or subject.library != live.name or not subject.release:
            example = f"{live.name}=={live.version}"
            raise UsageError(
                f"on names {text!r}: give a release of this step's framework, as {example}."
            )
        release = cls(live, subject.release, modes)
        release.python = environments.interpreter(subject)
        return release

    def may_touch(self, op: Operation) -> bool:
        causes = causes_of(self.live, op.name, op.origin.within)
        return any(cause.is_live(self.number, self.modes) for cause in causes)

    def contacts(self, judged_ops: Sequence[JudgedOp]) -> list[Contact]:
        found = contacts(self.live, judged_ops)
        return [contact for contact in found if contact.cause.is_live(self.number, self.modes)]

    def remark(self, exposures: Sequence[Exposure], *, is_whole: bool) -> str:
        words, checked = [], checked_releases(self.live.name)
        if not checked:
            return f"The catalogue has no data on {self.live.name}."
        if all(exposure.release != self.name for exposure in exposures):
            extent = "this step" if is_whole else "the ops that were judged"
            words.append(f"No known defect of {self.name} touches {extent}.")
        minors = [Version(one).release[:2] for one in checked]
        if Version(self.number).release[:2] not in minors:
            words.append(
                f"The catalogue has no data on {self.name}: the nearest release stands in."
            )
        return " ".join(words)


def exposures_here(
    release: TargetRelease, judged_ops: Sequence[JudgedOp], incidents: Sequence[Incident]
) -> tuple[list[Exposure], Mapping[Incident, str]]:
    """Also the id of the defect behind each incident that has one."""
    found = release.contacts(judged_ops)
    ids = {incident: contact.cause.defect.id for contact in found for incident in contact.incidents}
    of_paths = [x for x in incidents if x.how == "compiled"]

    def fires(contact: Contact) -> bool | None:
        """One that only a compiler has shows as a gap between the compiled step and its ops. So
        may a sum that stalls, since the compiler chooses its order."""
        is_eager = contact.cause.is_live(release.number, {"eager"})
        if is_eager and (contact.fires or not contact.cause.parts.needs_size):
            return contact.fires
        seen = [x for x in of_paths if contact.shows_as(x)]
        ids.update(dict.fromkeys(seen, contact.cause.defect.id))
        return bool(seen)

    return _exposures(release, [(contact, fires(contact)) for contact in found]), ids


def exposures_there(
    release: TargetRelease, here: TargetRelease, judged_ops: Sequence[JudgedOp], budget: TimeBudget
) -> list[Exposure]:
    """Each op that a defect of that release may touch is run there, at this batch's values."""
    found = release.contacts(judged_ops)
    scripts = list(dict.fromkeys(script for contact in found for script in contact.judged.trials))
    budget.say(f"running {len(scripts)} ops on {release.name}")
    outcomes = outcomes_of(scripts, str(release.python), budget) if scripts else {}

    def fires(contact: Contact) -> bool | None:
        cause, judged = contact.cause, contact.judged
        seen = {outcomes.get(script) for script in judged.trials}
        ends = cause.parts.error or cause.parts.symptom == "crash"
        expected = {"raises", "crash"} if ends else {"wrong"}
        if seen & expected:
            return True
        # A function of several ops is written otherwise in each release, and we have only ours.
        if seen and seen <= {"right", "wrong"} and (cause.is_bare(judged) or contact.incidents):
            return False
        return contact.fires if cause.is_live(here.number, here.modes) else None

    return _exposures(release, [(contact, fires(contact)) for contact in found])


def _exposures(
    release: TargetRelease, found: Sequence[tuple[Contact, bool | None]]
) -> list[Exposure]:
    worst: dict[str, tuple[Contact, bool | None]] = {}
    for contact, fires in sorted(found, key=lambda pair: [True, None, False].index(pair[1])):
        cause = contact.cause
        is_reachable = cause.is_within_training(contact.judged.dtypes)
        is_latent = cause.parts.needs_values or cause.parts.needs_size or fires is None
        if fires or (is_reachable and is_latent):
            worst.setdefault(cause.defect.id, (contact, fires))
    exposures = []
    for contact, fires in sorted(worst.values(), key=lambda x: gravity(x[0].cause.defect.severity)):
        defect, origin = contact.cause.defect, contact.judged.origin
        exposures.append(
            Exposure(
                id=defect.id,
                title=defect.title,
                release=release.name,
                fires=fires,
                severity=defect.severity or "not ranked",
                workaround=defect.way_round(Version(release.number)),
                mended_in=defect.mended_in(),
                op=contact.judged.op,
                layer=origin.layer,
                file=origin.own[0],
                line=origin.own[1],
            )
        )
    return exposures
