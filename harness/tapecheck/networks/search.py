"""The search for faults with drawn networks."""

import random
from dataclasses import replace
from weakref import WeakKeyDictionary

from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.core.causes import NETWORK, Cause
from tapecheck.core.defects import catalogue
from tapecheck.core.verdict import Failure, Verdict
from tapecheck.networks.data import Network
from tapecheck.networks.generator import dtypes_for, networks, rows_for
from tapecheck.networks.shrinking import shrink_network
from tapecheck.networks.trial import try_network
from tapecheck.networks.words import NetworkWords
from tapecheck.probes.calls import example
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Host

_SECONDS_A_RUN = 8.0
_MOST_SKIPPED = 100
"""So many in a row that could not be tried mean that none is left."""

_SPOILT = WeakKeyDictionary[Host, set[tuple[str, ...]]]()
"""The ops that were seen to fail with no transformation, in their dtype and way."""


def has_networks(subject: Subject, scope: Scope) -> bool:
    words = subject.framework.part(NetworkWords)
    return bool(words and rows_for(words, scope) and dtypes_for(scope))


def explore_networks(host: Host, seed: int, scope: Scope, budget: SearchBudget) -> None:
    """Draw and try networks until the budget is spent, and report each new cause, shrunk."""
    words, rng = host.subject.framework.part(NetworkWords), random.Random(seed)
    assert words is not None
    strategy, spoilt = networks(words, scope), _SPOILT.setdefault(host, set())
    skipped = 0
    while not budget.spent and skipped < _MOST_SKIPPED:
        network, skipped = example(strategy, rng), skipped + 1
        # One that holds all the parts of a failure already met would only show that again.
        causes = (Cause.parse(text) for text in budget.causes if text.startswith(f"{NETWORK}/"))
        met = [*spoilt, *(cause.within for cause in causes if cause.within)]
        if any({*parts} <= {*network.parts} for parts in met):
            continue
        verdict = try_network(network, host, _SECONDS_A_RUN)
        skipped *= verdict.status == "unsupported"
        if verdict.failure and budget.is_news(verdict.failure.cause):
            verdict = _settled(network, verdict.failure, words, host, budget)
        budget.record(network, [verdict], ops=network.ops)


def _settled(
    network: Network, failure: Failure, words: NetworkWords, host: Host, budget: SearchBudget
) -> Verdict:
    """Until it is shrunk it has no cause of its own, so it counts only if the time allows that."""
    failures = {network: failure}

    def still_fails(smaller: Network) -> bool:
        if not budget.seconds_left:
            raise TimeoutError
        if found := try_network(smaller, host, _SECONDS_A_RUN).failure:
            failures[smaller] = found
        return found is not None and _how(found) == _how(failure)

    try:
        smallest = shrink_network(network, words, still_fails)
    except TimeoutError:
        return Verdict(status="inconclusive", reason="no time to shrink it")
    cause = Cause.parse(failures[smallest].cause)
    parts = smallest.parts if cause.error else cause.within
    if smallest.transformations & {*parts} <= {smallest.dtype, smallest.way}:
        if parts:
            _SPOILT[host].add(parts)
        if _has_a_known_defect(smallest, host):
            return Verdict(status="inconclusive", reason="the known defect of one op")
    budget.report(smallest, failures[smallest])
    return Verdict(status="fail", failure=failures[smallest], ops_run=len(network.nodes))


def _has_a_known_defect(network: Network, host: Host) -> bool:
    """Whether it is one op alone, which the probes already hold to a defect of its own."""
    own = (one for one in catalogue().values() if one.framework == host.subject.library)
    return any(network.ops == {Cause.parse(cause).op} for one in own for cause in one.causes)


def _how(failure: Failure) -> Cause:
    """A term that is lost makes a gradient wrong, or None once the other terms are cut away."""
    cause = Cause.parse(failure.cause)
    return replace(cause, within=(), symptom="wrong" if cause.symptom == "none" else cause.symptom)
