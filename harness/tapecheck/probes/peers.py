"""Holding a subject to its peer, such as Keras on one back end to Keras on the other.

A definition binds both alike, so where a row has one the peer is only shown beside a convention.
"""

from dataclasses import replace

import numpy as np

from tapecheck.core.arrays import Array, widened
from tapecheck.core.showing import show
from tapecheck.core.verdict import Failure, Verdict
from tapecheck.probes.data import Probe
from tapecheck.probes.failures import FailureBuilder
from tapecheck.probes.methods import METHODS
from tapecheck.probes.printer import inputs_for, script_for
from tapecheck.probes.referee.result import Convention, WrongValue
from tapecheck.probes.traits import input_class
from tapecheck.probes.values import limits
from tapecheck.script import Returned, Value
from tapecheck.subject.supervisor import Host

_BASIS = "The op has no definition here, but {} gives this for the same call. One of them is wrong."


def beside_peer(builder: FailureBuilder, verdict: Verdict, result: Value, host: Host) -> Verdict:
    """The verdict on a first derivative, once the peer has had its say."""
    probe, failure = builder.probe, verdict.failure
    is_convention = failure is not None and failure.kind == "convention"
    is_compared = probe.row.exact is None and failure is None and not probe.row.random
    if not (is_convention or is_compared) or (peer := host.peer()) is None:
        return verdict
    if isinstance(peer, str):
        return replace(verdict, reason=f"{verdict.reason} Not compared: {peer}".strip())
    if (theirs := _result_on(peer, probe)) is None:
        return verdict
    name = peer.subject.name
    if failure:
        summary = f"{failure.summary} On {name} it is {show(theirs[1])}."
        return replace(verdict, failure=replace(failure, summary=summary))
    if found := _disagreement(builder, verdict, result, theirs, name):
        return replace(verdict, status="fail", reason="", failure=found)
    return verdict


def _result_on(peer: Host, probe: Probe) -> Value:
    """None if it gives none. That is for its own run to report."""
    way = METHODS[probe.way].inner or probe.way
    script = script_for(probe, way, peer.subject)
    outcomes = peer.run(script, [inputs_for(probe, way)]) if script else [None]
    return outcomes[0].value if isinstance(outcomes[0], Returned) else None


def _disagreement(
    builder: FailureBuilder, verdict: Verdict, ours: Value, theirs: Value, name: str
) -> Failure | None:
    """Values must agree where the op is smooth. Where they do, another slope is a convention."""
    probe = builder.probe
    if input_class(probe) in ("tiny", "huge", "ill-conditioned"):
        return None  # There the two may round apart, and nothing says by how much.
    for part, (found, expected) in enumerate(zip(ours[0], theirs[0], strict=True)):
        if (allowed := _allowance(found, expected, probe)) is not None:
            if verdict.status != "pass" or found.shape != expected.shape:
                return None
            failure = builder.about_value(WrongValue(part, widened(expected), allowed), ours[0])
            summary = failure.summary.replace("is wrong", f"differs from that on {name}")
            cause = failure.cause.replace("/value", "/peer-value")
            return replace(failure, cause=cause, summary=summary, basis=_BASIS.format(name))
    slopes = zip(ours[1], theirs[1], strict=True)
    if verdict.status == "inconclusive" and any(_allowance(*x, probe) is not None for x in slopes):
        why = f"the op is not smooth there, and on {name} it is {show(theirs[1])}"
        return builder.about(Convention(why), ours[1])
    return None


def _allowance(found: Array | None, expected: Array | None, probe: Probe) -> Array | None:
    """Half the digits, if the two differ by more than that. None counts as zeros."""
    ours, theirs = (np.zeros(()) if x is None else widened(x) for x in (found, expected))
    if not np.isfinite(theirs).all() or (ours.shape != theirs.shape and ours.ndim * theirs.ndim):
        return None
    allowed = limits(probe.dtype)[0] ** 0.5 * np.max(np.abs(theirs), initial=1)
    return None if np.all(np.abs(ours - theirs) <= allowed) else np.full(theirs.shape, allowed)
