"""`tapecheck bisect`: the releases in which a finding began and ended."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

from packaging.version import Version

from tapecheck.core.errors import UsageError
from tapecheck.core.results import Finding, SubjectRecord
from tapecheck.core.verdict import MILD_KINDS
from tapecheck.frameworks import framework_of, parse_subject
from tapecheck.run.corpus import witness_from
from tapecheck.run.suite import StoredCheck, shipped_checks
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Host

State = Literal["fails", "passes", "cannot tell"]


def bisect(
    finding: Finding, seen_on: SubjectRecord, releases: Sequence[str], say: Callable[[str], None]
) -> list[str]:
    """The conclusions, a sentence each. `say` hears of each release that is tried."""
    framework = framework_of(seen_on.library)
    if framework is None or not (package := framework.profile.package):
        raise UsageError(f"{finding.id} was found on {seen_on.name}, which has no releases")
    check = _check_of(finding)
    subject = parse_subject(f"{seen_on.library},mode={seen_on.mode},device={seen_on.device}")
    for release in releases:  # Refuse a malformed one before any is installed.
        parse_subject(f"{subject.library}=={release}")

    def attempt(release: str) -> State:
        state, detail = _attempt(check, finding, replace(subject, release=release))
        say(f"{subject.library}=={release}: {state}" + (f" ({detail})" if detail else ""))
        return state

    candidates = sorted({*(releases or framework.profile.releases), seen_on.version}, key=Version)
    say(f"{subject.library}=={seen_on.version}: fails (where it was found)")
    states = search(candidates, {seen_on.version: "fails"}, attempt)
    if all(states[release] == "cannot tell" for release in states.keys() - {seen_on.version}):
        raise UsageError(f"no release but {seen_on.version} could tell whether it has {finding.id}")
    return list(conclusions(package, candidates, states))


def search(
    releases: Sequence[str], known: dict[str, State], attempt: Callable[[str], State]
) -> dict[str, State]:
    """Try the outermost telling releases, then halve each span in which the state changes."""
    states = dict(known)
    for inwards in (releases, releases[::-1]):
        for release in inwards:
            if release not in states:
                states[release] = attempt(release)
            if states[release] != "cannot tell":
                break
    while spans := [
        untried
        for old, new in _changes(releases, states)
        if (untried := [r for r in _between(releases, old, new) if r not in states])
    ]:
        middle = spans[0][len(spans[0]) // 2]
        states[middle] = attempt(middle)
    return states


def _changes(releases: Sequence[str], states: dict[str, State]) -> list[tuple[str, str]]:
    telling = [r for r in releases if states.get(r, "cannot tell") != "cannot tell"]
    return [(old, new) for old, new in pairwise(telling) if states[old] != states[new]]


def _between(releases: Sequence[str], old: str, new: str) -> Sequence[str]:
    return releases[releases.index(old) + 1 : releases.index(new)]


def conclusions(package: str, releases: Sequence[str], states: dict[str, State]) -> Iterable[str]:
    changes = _changes(releases, states)
    failing = [release for release in releases if states.get(release) == "fails"]
    if not any(states[new] == "fails" for _, new in changes):
        yield f"It is already in {package} {failing[0]}, the oldest release that could tell."
    for old, new in changes:
        verb = "began" if states[new] == "fails" else "was fixed"
        where = " or ".join([*_between(releases, old, new), new])
        yield f"It {verb} in {package} {where}: {old} {states[old]}, and {new} {states[new]}."
    if not any(states[old] == "fails" for old, _ in changes):
        yield f"It is still in {package} {failing[-1]}, the newest release that could tell."


def _check_of(finding: Finding) -> StoredCheck:
    """Stored results are never executed: the check is made again from data, or is one of ours."""
    if finding.witness:
        return StoredCheck(
            finding.id, witness_from(finding.witness, f"the witness of {finding.id}")
        )
    for check in shipped_checks():
        if check.id == finding.case:
            return check
    raise UsageError(f"{finding.id} has no witness, and is not from a shipped case")


def _attempt(check: StoredCheck, finding: Finding, subject: Subject) -> tuple[State, str]:
    try:
        with Host(subject) as host:
            verdict = check.attempt(host)
    except UsageError as error:
        return "cannot tell", str(error)
    if (failure := verdict.failure) is None:
        return ("passes", "") if verdict.status == "pass" else ("cannot tell", verdict.reason)
    if failure.kind in MILD_KINDS and finding.kind not in MILD_KINDS:
        return "passes", f"but for {failure.kind}"
    return "fails", failure.observed
