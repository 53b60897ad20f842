"""From the incidents of a sweep to a status for each weight, and findings that name the weights."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from operator import or_

import numpy as np

from tapecheck.user.auditing.incidents import Incident, IncidentKind
from tapecheck.user.auditing.passage import Passage
from tapecheck.user.auditing.report import AuditedLayer, AuditedWeight, AuditFinding, WeightStatus
from tapecheck.user.auditing.sweep import Sweep
from tapecheck.user.functions.base import Parameter

# The first that applies to a weight is its status.
_STATUSES: dict[IncidentKind, WeightStatus] = {
    "wrong": "wrong",
    "raises": "wrong",
    "hidden": "wrong",
    "nonfinite": "nonfinite",
    "disagrees": "wrong",
    "none": "none",
    "underflow": "underflow",
    "undecided": "undecided",
}


def bits(indices: Iterable[int]) -> int:
    return reduce(or_, (1 << i for i in indices), 0)


def fails(incident: Incident) -> bool:
    return incident.kind in _STATUSES and not incident.is_harmless


def weights_of(
    swept: Sweep, leaves: Sequence[Parameter], chosen: Sequence[int], incidents: Sequence[Incident]
) -> list[AuditedWeight]:
    touched = {
        kind: reduce(or_, (x.sources for x in incidents if x.kind == kind and fails(x)), 0)
        for kind in _STATUSES
    }
    resolutions = {1 << i: resolution for i, resolution in swept.resolutions.items()}
    for passage in swept.passages:
        coarsest = max((ruling.resolution for ruling in passage.rulings), default=0.0)
        resolutions[passage.sources] = max(resolutions.get(passage.sources, 0.0), coarsest)
    weights = []
    for i in chosen:
        arrival = swept.arrivals.get(i)
        size = None if arrival is None or arrival.gradient is None else arrival.size
        status = next((_STATUSES[kind] for kind in _STATUSES if touched[kind] >> i & 1), None)
        if status is None and not size:
            is_stopped = arrival and arrival.cause and arrival.cause.kind == "deliberate"
            status = "stopped" if is_stopped else "unused" if size is None else "zero"
        resolution = max((x for sources, x in resolutions.items() if sources >> i & 1), default=0.0)
        weights.append(
            AuditedWeight(
                name=leaves[i].name,
                status=status or "right",
                size=size,
                resolution=None if status else resolution,
            )
        )
    return weights


def findings_of(
    incidents: Sequence[Incident], leaves: Sequence[Parameter], defects: Mapping[Incident, str]
) -> list[AuditFinding]:
    """One faulty op often stands in every block of a model: that is one finding."""
    groups: dict[object, list[Incident]] = {}
    for incident in (incident for incident in incidents if incident.sources):
        origin, why = incident.origin, "" if incident.op else incident.detail
        key = incident.kind, fails(incident), incident.op, origin.file, origin.line, why
        groups.setdefault(key, []).append(incident)
    findings = [_finding(group, leaves, defects) for group in groups.values()]
    order = list(_STATUSES)
    return sorted(findings, key=lambda x: order.index(x.kind) if x.fails else len(order))


def _finding(
    group: Sequence[Incident], leaves: Sequence[Parameter], defects: Mapping[Incident, str]
) -> AuditFinding:
    first, sources = group[0], reduce(or_, (incident.sources for incident in group))
    return AuditFinding(
        kind=first.kind,
        fails=fails(first),
        op=first.op,
        layers=list(dict.fromkeys(x.origin.layer for x in group if x.origin.layer)),
        file=first.origin.file,
        line=first.origin.line,
        code=first.origin.code,
        detail=first.detail,
        fix=first.fix,
        weights=[leaf.name for i, leaf in enumerate(leaves) if sources >> i & 1],
        script=next((incident.script for incident in group if incident.script), None),
        defect=next((defects[incident] for incident in group if incident in defects), None),
    )


def layers_of(passages: Sequence[Passage], incidents: Collection[Incident]) -> list[AuditedLayer]:
    """In the order of the forward pass."""
    groups: dict[str, list[Passage]] = {}
    for passage in reversed(passages):
        origin = passage.origin
        line = f"{origin.file.rpartition('/')[2]}:{origin.line}"
        groups.setdefault(origin.layer or line, []).append(passage)
    failing = {incident for incident in incidents if fails(incident) and incident.sources}
    layers = []
    for name, group in groups.items():
        seen = [x for passage in group for x in passage.incidents if x in failing]
        errors = [r.error for passage in group for r in passage.rulings] + [x.error for x in seen]
        layers.append(
            AuditedLayer(
                name=name,
                size=float(np.max([passage.size for passage in group])),
                error=max(errors, default=0.0),
                fails=bool(seen),
            )
        )
    return layers
