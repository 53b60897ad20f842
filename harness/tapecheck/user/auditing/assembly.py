"""From the incidents of a sweep to a status for each weight, and findings that name the weights."""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from operator import or_
from pathlib import Path

import numpy as np

from tapecheck.steps.incidents import Incident, IncidentKind
from tapecheck.steps.records import JudgedOp
from tapecheck.steps.sweep import Sweep
from tapecheck.user.auditing.report import AuditedLayer, AuditedWeight, AuditFinding, WeightStatus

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


def fails(incident: Incident) -> bool:
    return incident.kind in _STATUSES and not incident.is_harmless


def weights_of(
    swept: Sweep, names: Sequence[str], chosen: Sequence[int], incidents: Sequence[Incident]
) -> list[AuditedWeight]:
    touched = {
        kind: reduce(or_, (x.sources for x in incidents if x.kind == kind and fails(x)), 0)
        for kind in _STATUSES
    }
    resolutions = {1 << i: resolution for i, resolution in swept.resolutions.items()}
    for judged in swept.judged_ops:
        coarsest = max((ruling.resolution for ruling in judged.rulings), default=0.0)
        resolutions[judged.sources] = max(resolutions.get(judged.sources, 0.0), coarsest)
    weights = []
    for i in chosen:
        incoming = swept.gradients.get(i)
        size = None if incoming is None or incoming.gradient is None else incoming.size
        status = next((_STATUSES[kind] for kind in _STATUSES if touched[kind] >> i & 1), None)
        if status is None and not size:
            is_stopped = incoming and incoming.cause and incoming.cause.kind == "deliberate"
            status = "stopped" if is_stopped else "unused" if size is None else "zero"
        resolution = max((x for sources, x in resolutions.items() if sources >> i & 1), default=0.0)
        weights.append(
            AuditedWeight(
                name=names[i],
                status=status or "right",
                size=size,
                resolution=None if status else resolution,
            )
        )
    return weights


def findings_of(
    incidents: Sequence[Incident], names: Sequence[str], defects: Mapping[Incident, str]
) -> list[AuditFinding]:
    """One faulty op often stands in every block of a model: that is one finding."""
    groups: dict[object, list[Incident]] = {}
    for incident in (incident for incident in incidents if incident.sources):
        origin, why = incident.origin, "" if incident.op else incident.detail
        key = incident.kind, fails(incident), incident.op, origin.file, origin.line, why
        groups.setdefault(key, []).append(incident)
    findings = [_finding(group, names, defects) for group in groups.values()]
    order = list(_STATUSES)
    return sorted(findings, key=lambda x: order.index(x.kind) if x.fails else len(order))


def _finding(
    group: Sequence[Incident], names: Sequence[str], defects: Mapping[Incident, str]
) -> AuditFinding:
    first, sources = group[0], reduce(or_, (incident.sources for incident in group))
    return AuditFinding(
        kind=first.kind,
        fails=fails(first),
        op=first.op,
        layers=list(dict.fromkeys(x.origin.layer for x in group if x.origin.layer)),
        file=first.origin.own[0],
        line=first.origin.own[1],
        inside=f"{first.origin.file}:{first.origin.line}" if first.origin.caller else "",
        code=first.origin.code,
        detail=first.detail,
        fix=first.fix,
        weights=[name for i, name in enumerate(names) if sources >> i & 1],
        op_script=next((incident.script for incident in group if incident.script), None),
        defect=next((defects[incident] for incident in group if incident in defects), None),
    )


def layers_of(
    judged_ops: Sequence[JudgedOp], incidents: Collection[Incident]
) -> list[AuditedLayer]:
    """In the order of the forward pass."""
    groups: dict[str, list[JudgedOp]] = {}
    for judged in reversed(judged_ops):
        origin = judged.origin
        line = f"{Path(origin.file).name}:{origin.line}"
        groups.setdefault(origin.layer or line, []).append(judged)
    failing = {incident for incident in incidents if fails(incident) and incident.sources}
    layers = []
    for name, group in groups.items():
        seen = [x for judged in group for x in judged.incidents if x in failing]
        errors = [r.error for judged in group for r in judged.rulings] + [x.error for x in seen]
        layers.append(
            AuditedLayer(
                name=name,
                size=float(np.max([judged.size for judged in group])),
                error=max(errors, default=0.0),
                fails=bool(seen),
            )
        )
    return layers
