"""One network on one subject, before `audit`'s two witnesses.

The first is the gradient as the transformations give it. The second is the shadow: the plain
network in the widest floats, whose own gradient is put before the float judge.
"""

from dataclasses import replace
from textwrap import shorten

from tapecheck.core.causes import NETWORK, Cause, gist_of, raising
from tapecheck.core.process_failure import process_failure
from tapecheck.core.reach import Reach, Sighting, reach_of
from tapecheck.core.showing import show_outcome
from tapecheck.core.verdict import Failure, Kind, Reproducer, Verdict
from tapecheck.networks.data import Network
from tapecheck.networks.printer import PrintedNetwork
from tapecheck.networks.witnesses import Parted, Unanswered, Witnesses
from tapecheck.networks.words import NetworkWords
from tapecheck.networks.writer import Unspellable
from tapecheck.ops.table import OPS
from tapecheck.script import Crashed, Misplaced, Raised, TimedOut
from tapecheck.subject.naming import Subject
from tapecheck.subject.supervisor import Host

_BASIS = "The same network with no transformation, in {}."


def can_apply(network: Network, subject: Subject) -> bool:
    """One in another framework's words is not counted."""
    words = subject.framework.part(NetworkWords)
    regions = network.transformations - {network.dtype, network.way}
    return (
        words is not None
        and network.way in words.derivatives
        and regions <= words.transformations.keys()
        and all(OPS[op].home in words.probes.homes for op in network.ops)
    )


def try_network(network: Network, host: Host, seconds: float | None = None) -> Verdict:
    """`seconds` shortens the time that one run may take."""
    try:
        printed = PrintedNetwork(network, host.subject)
    except Unspellable as lacking:
        return Verdict(status="unsupported", reason=f"lacks {lacking}")
    if lacking_names := host.lacks(
        {*printed.script("transformed").needs, f"dtype:{network.dtype}"}
    ):
        return Verdict(status="unsupported", reason=f"lacks {', '.join(lacking_names)}")
    witnesses = Witnesses(printed, host, seconds)
    try:
        ruling = witnesses.ruling()
    except Unanswered as unanswered:
        return _without_an_answer(witnesses, unanswered)
    if isinstance(ruling, str):
        return Verdict(status="inconclusive", reason=ruling)
    failure = _placed(_of_numbers(printed, ruling), network) if ruling else None
    return Verdict(status="fail" if ruling else "pass", failure=failure, ops_run=len(network.nodes))


def reach_of_network(network: Network, failure: Failure) -> Reach:
    """Its values are all ordinary."""
    is_grave = Cause.parse(failure.cause).symptom in ("wrong", "nonfinite", "crash")
    return reach_of([Sighting(network.way, network.dtype, is_ordinary=True, is_grave=is_grave)])


def _without_an_answer(witnesses: Witnesses, unanswered: Unanswered) -> Verdict:
    printed, outcome = witnesses.printed, unanswered.outcome
    reproducer = Reproducer(printed.standalone(unanswered.version))
    if isinstance(outcome, Misplaced):
        return Verdict(status="unsupported", reason=outcome.why)
    if isinstance(outcome, TimedOut):  # A compiler may rightly take minutes over a long graph.
        return Verdict(status="inconclusive", reason="slow")
    if isinstance(outcome, Crashed):
        failure = process_failure(outcome, reproducer, _title(printed.network))
        failure = replace(failure, cause=_cause(printed.network, failure.kind))
        return Verdict(status="fail", failure=_placed(failure, printed.network))
    assert isinstance(outcome, Raised)
    is_limit = outcome.kind == "refusal" or any(x in outcome.message for x in printed.words.limits)
    # An op that has no derivative even untransformed is for its probes to report.
    if unanswered.version != "transformed" or is_limit or not witnesses.runs():
        return Verdict(status="unsupported", reason=f"declines to run it: {show_outcome(outcome)}")
    failure = Failure(
        kind="raises",
        # Many networks lead to one exception, so its words name it, and not their parts.
        cause=str(Cause(NETWORK, raising(outcome.types[0]), what=gist_of(outcome.headline))),
        summary=f"{_title(printed.network)} {show_outcome(outcome)}"
        f" ({shorten(outcome.headline, 240)}), though its forward pass runs.",
        expected="a gradient",
        observed=show_outcome(outcome),
        basis=_BASIS.format(printed.wide),
        reproducer=reproducer,
    )
    return Verdict(status="fail", failure=_placed(failure, printed.network))


def _of_numbers(printed: PrintedNetwork, parted: Parted) -> Failure:
    complaints = {
        "wrong": f"is off by {parted.error:.0%}",
        "accuracy": f"loses {parted.error:.0%} to rounding",
        "nonfinite": "is not finite",
        "none": "is None",
        "shape": "has the wrong shape",
    }
    network, is_shadows = printed.network, parted.versions == ("shadow",)
    if is_shadows:  # No transformation has run, so none is named.
        network = Network(tuple(network.nodes))
    return Failure(
        kind=_KINDS.get(parted.symptom, "wrong"),
        cause=_cause(network, parted.symptom),
        summary=f"{_title(network)}: the derivative {complaints[parted.symptom]}.",
        expected=parted.expected,
        observed=parted.observed,
        basis="Differences of its values." if is_shadows else _BASIS.format(printed.wide),
        reproducer=Reproducer(printed.standalone(*parted.versions), assertion=parted.assertion),
    )


_KINDS: dict[str, Kind] = {"accuracy": "accuracy", "nonfinite": "nonfinite"}


def _cause(network: Network, symptom: str) -> str:
    return str(Cause(NETWORK, symptom, within=network.parts))


def _placed(failure: Failure, network: Network) -> Failure:
    op = min(network.ops) if len(network.ops) == 1 else None
    return replace(failure, op=op, dtype=network.dtype, order=1)


def _title(network: Network) -> str:
    changes = sorted(network.transformations)
    ops = [part for part in network.parts if part not in changes]
    what = f"A network of {', '.join(ops)}" if ops else "Any network"
    return f"{what} under {' and '.join(changes)}" if changes else what
