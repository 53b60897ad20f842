"""Holding a subject to its peers, such as Keras on one back end to Keras on the other.

A definition binds all alike, so where a row has one a peer is only shown beside a convention. The
later peers are asked only to settle a disagreement with the first.
"""

from dataclasses import replace

import numpy as np

from tapecheck.core.arrays import widened
from tapecheck.core.showing import show
from tapecheck.ops.row import HALF
from tapecheck.probes.data import Probe
from tapecheck.probes.failures import FailureBuilder, Judged, cause_of_value
from tapecheck.probes.methods import METHODS
from tapecheck.probes.printer import inputs_for, script_for
from tapecheck.probes.referee.result import Convention, WrongValue
from tapecheck.probes.traits import input_class
from tapecheck.probes.values import limits
from tapecheck.script import Returned, Value
from tapecheck.subject.supervisor import Host

_BASIS = "The op has no definition here, but {} gives this for the same call. One of them is wrong."
_OUTVOTED = "The op has no definition here, but {} agree on this. So {} is the odd one out."


def beside_peers(builder: FailureBuilder, judged: Judged, result: Value, host: Host) -> Judged:
    """The verdict on a first derivative, once the peers have had their say."""
    probe, failure = builder.probe, judged.failure
    is_repeatable = not probe.row.random and probe.dtype not in HALF
    is_compared = probe.row.exact is None and failure is None and is_repeatable
    theirs: dict[str, Value] = {}
    for peer in host.peers() if judged.symptom == "convention" or is_compared else ():
        if isinstance(peer, str):
            judged = replace(judged, reason=f"{judged.reason} Not compared: {peer}".strip())
        elif (given := _result_on(peer, probe)) is not None:
            theirs[peer.subject.name] = given
        if failure or all(not _difference(result[0], x[0], probe) for x in theirs.values()):
            break
    if failure:
        shown = "".join(f" On {name} it is {show(given[1])}." for name, given in theirs.items())
        return judged.amended(summary=failure.summary + shown)
    if not theirs or input_class(probe) in ("tiny", "huge", "ill-conditioned"):
        return judged  # There they may round apart, and nothing says by how much.
    # Values must agree where the op is smooth. Where they do, another slope is a convention.
    if judged.status == "pass":
        return _on_values(builder, judged, result[0], theirs, host.subject.name)
    for name, given in theirs.items():
        if not _difference(result[0], given[0], probe) and _difference(result[1], given[1], probe):
            why = f"the op is not smooth there, and on {name} it is {show(given[1])}"
            return builder.about(Convention(why), result[1])
    return judged


def _result_on(peer: Host, probe: Probe) -> Value:
    """None if it gives none. That is for its own run to report."""
    way = METHODS[probe.way].first_order.name
    script = script_for(probe, way, peer.subject)
    outcomes = peer.run(script, [inputs_for(probe, way)]) if script else [None]
    return outcomes[0].value if isinstance(outcomes[0], Returned) else None


def _on_values(
    builder: FailureBuilder, judged: Judged, ours: Value, theirs: dict[str, Value], own: str
) -> Judged:
    """A subject that is with the majority passes: the odd one's own run has the finding."""
    probe = builder.probe
    others = {
        name: wrong
        for name, given in theirs.items()
        if (wrong := _difference(ours, given[0], probe))
        and np.shape(ours[wrong.part]) == wrong.expected.shape
    }
    if not others:
        return judged
    names, first = " and ".join(others), next(iter(others))
    if 2 * len(others) < 1 + len(theirs):
        return replace(judged, reason=f"{judged.reason} The odd one out: {names}".strip())
    is_outvoted = len(others) == len(theirs) > 1 and not any(
        _difference(given[0], theirs[first][0], probe) for given in theirs.values()
    )
    wrong_value = builder.about_value(others[first], ours)
    assert wrong_value.failure is not None
    named = names if is_outvoted else first
    return wrong_value.amended(
        cause=str(replace(cause_of_value(probe), way="peer-value")),
        summary=wrong_value.failure.summary.replace("is wrong", f"differs from that on {named}"),
        basis=(_OUTVOTED if is_outvoted else _BASIS).format(named, own),
    )


def _difference(found: Value, expected: Value, probe: Probe) -> WrongValue | None:
    """The first of two lists' arrays that differ in half their digits. None counts as zeros."""
    for part, pair in enumerate(zip(found, expected, strict=True)):
        ours, theirs = (np.zeros(()) if x is None else widened(x) for x in pair)
        is_comparable = ours.shape == theirs.shape or not ours.ndim * theirs.ndim
        if is_comparable and np.isfinite(theirs).all():
            allowed = limits(probe.dtype)[0] ** 0.5 * np.max(np.abs(theirs), initial=1)
            if not np.all(np.abs(ours - theirs) <= allowed):
                return WrongValue(part, theirs, np.full(theirs.shape, allowed))
    return None
