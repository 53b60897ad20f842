"""`tapecheck bisect`: the releases in which a finding began and ended."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

from packaging.version import Version

from tapecheck.core.errors import UsageError
from tapecheck.core.results import Finding, SubjectRecord
from tapecheck.core.verdict import MILD_KINDS
from tapecheck.run.corpus import witness_from
from tapecheck.run.suite import StoredCheck, shipped_checks
from tapecheck.subject.naming import PACKAGES, Subject
from tapecheck.subject.supervisor import Host

# fmt: off
RELEASES = {
    "tf": (
        "2.12.0", "2.12.1", "2.13.0", "2.13.1", "2.14.0", "2.14.1", "2.15.0", "2.15.1", "2.16.1",
        "2.16.2", "2.17.0", "2.17.1", "2.18.0", "2.18.1", "2.19.0", "2.19.1", "2.20.0", "2.21.0",
        "2.22.0",
    ),
    "jax": (
        "0.4.38", "0.5.0", "0.5.1", "0.5.2", "0.5.3", "0.6.0", "0.6.1", "0.6.2", "0.7.0", "0.7.1",
        "0.7.2", "0.8.0", "0.8.1", "0.8.2", "0.8.3", "0.9.0", "0.9.1", "0.9.2", "0.10.0", "0.10.1",
        "0.10.2",
    ),
}
# fmt: on

State = Literal["fails", "passes", "cannot tell"]


def bisect(
    finding: Finding, seen_on: SubjectRecord, releases: Sequence[str], say: Callable[[str], None]
) -> list[str]:
    """The conclusions, a sentence each. `say` hears of each release that is tried."""
    if seen_on.library not in RELEASES:
        raise UsageError(f"{finding.id} was found on {seen_on.name}, which has no releases")
    check = _check_of(finding)
    subject = Subject(seen_on.library, mode=seen_on.mode, device=seen_on.device)
    for release in releases:  # Refuse a malformed one before any is installed.
        Subject.parse(f"{subject.library}=={release}")

    def attempt(release: str) -> State:
        state, detail = _attempt(check, finding, replace(subject, release=release))
        say(f"{subject.library}=={release}: {state}" + (f" ({detail})" if detail else ""))
        return state

    candidates = sorted({*(releases or RELEASES[subject.library]), seen_on.version}, key=Version)
    say(f"{subject.library}=={seen_on.version}: fails (where it was found)")
    states = search(candidates, {seen_on.version: "fails"}, attempt)
    if all(states[release] == "cannot tell" for release in states.keys() - {seen_on.version}):
        raise UsageError(f"no release but {seen_on.version} could tell whether it has {finding.id}")
    return list(conclusions(PACKAGES[subject.library], candidates, states))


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
