"""What `check_gradient` learns from judging its function op by op, as `audit` does."""

from collections.abc import Sequence
from dataclasses import replace

from tapecheck.core.verdict import Kind, Verdict
from tapecheck.live.clock import TimeBudget
from tapecheck.live.seam import Function
from tapecheck.steps.incidents import Incident, bits
from tapecheck.steps.inspection import Inspection
from tapecheck.user.auditing.assembly import fails, weights_of
from tapecheck.user.findings import GUESS, Check, Mismatch

_FAULTS: dict[str, Kind] = {
    "wrong": "wrong",
    "raises": "raises",
    "nonfinite": "nonfinite",
    "underflow": "wrong",
}
_CUTS = ("hidden", "none", "deliberate")

_MEANT = " If that is meant, declare it with ignore or straight_through."


def by_ops(
    title: str, function: Function, chosen: Sequence[int], budget: TimeBudget, seed: int
) -> dict[int, Check] | Mismatch:
    """A pass for each leaf whose every op is sound. A cut, even a meant one, is no pass here."""
    inspection = Inspection(function, budget, seed=seed)
    inspection.judge_each_op(chosen)
    leaves, incidents = function.leaves, inspection.incidents
    for fault in (x for x in incidents if x.kind in _FAULTS and fails(x) and x.sources):
        name = leaves[next(i for i in chosen if fault.sources >> i & 1)].name
        mismatch = Mismatch(
            function=title,
            kind=_FAULTS[fault.kind],
            order=1,
            name=name,
            entry=name,
            inputs={leaf.name: leaf.value for leaf in leaves},
            variables=[leaf.name for leaf in leaves if leaf.position is None],
            given=True,
            cotangents=[inspection.cotangents],
            observed=fault.numbers[0],
            true=fault.numbers[1],
        )
        return _placed(mismatch, fault)
    inspection.compare_as_written()
    unsettled = bits(function.overwritten)
    for incident in incidents:
        unsettled |= incident.sources if incident.kind in _CUTS or fails(incident) else 0
    checks = {}
    for i, weight in zip(
        chosen, weights_of(inspection.swept, inspection.names, chosen, incidents), strict=True
    ):
        if weight.status in ("right", "zero") and not unsettled >> i & 1:
            verdict = Verdict(status="pass", dtype=leaves[i].value.dtype.name, order=1)
            checks[i] = Check(weight.name, True, verdict, weight.resolution or 0.0)
    return checks


def located(mismatch: Mismatch, function: Function, budget: TimeBudget) -> Mismatch:
    """With the op at which it goes wrong, if judging each op finds one."""
    if mismatch.order > 1 or mismatch.op is not None:
        return mismatch
    leaf = [leaf.name for leaf in function.leaves].index(mismatch.name)
    values = list(mismatch.inputs.values())
    try:
        inspection = Inspection(function, budget, values=values, cotangents=mismatch.cotangents[0])
        inspection.judge_each_op([leaf])
    except Exception:
        return mismatch  # It is wrong all the same.
    found = (x for kind in (*_FAULTS, *_CUTS) for x in inspection.incidents if x.kind == kind)
    culprit = next((x for x in found if x.sources and x.op), None)
    return _placed(mismatch, culprit) if culprit else mismatch


def _placed(mismatch: Mismatch, culprit: Incident) -> Mismatch:
    origin = culprit.origin
    why = f"{culprit.detail} {culprit.fix if culprit.kind != 'wrong' else ''}".strip()
    keeps_hint = mismatch.hint and not mismatch.hint.startswith(GUESS)
    return replace(
        mismatch,
        op=culprit.op,
        layer=origin.layer,
        file=origin.own[0],
        line=origin.own[1],
        why=why + _MEANT * (culprit.kind == "deliberate"),
        hint=mismatch.hint if keeps_hint else why,
        script=culprit.script.text() if culprit.script else None,
    )
