"""Running probes on a subject and putting them to the referee."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tapecheck.core.arrays import Array
from tapecheck.core.causes import Cause
from tapecheck.core.verdict import Curve, Verdict
from tapecheck.ops.row import COMPLEX, HALF
from tapecheck.probes.data import Probe
from tapecheck.probes.differences.rule import DifferenceJudge
from tapecheck.probes.failures import FailureBuilder, Judged
from tapecheck.probes.limits import control_raises, limit_behind, takes_the_call
from tapecheck.probes.methods import METHODS, DiffMethod
from tapecheck.probes.peers import beside_peers
from tapecheck.probes.precision import PrecisionJudge
from tapecheck.probes.printer import inputs_for, script_for
from tapecheck.probes.referee.result import Agrees, Inconclusive
from tapecheck.probes.referee.rule import Referee
from tapecheck.probes.referee.value import is_ordinary, is_spoiled, judge_value
from tapecheck.probes.values import HUGE, TINY, freeze, holding
from tapecheck.script import Outcome, Raised, Returned, Script, Value
from tapecheck.subject.supervisor import Host

_POINTS_EACH_SIDE = 12
# A NaN in one way of differentiating, or in one dtype, is often a wrong number in another.
BAD_NUMBERS = frozenset({"wrong", "nonfinite", "none"})


def try_probe(check: Probe, host: Host) -> Verdict:
    judged = worst(check, host)
    judged = judged.amended(cause=_plainest_cause(judged, host) or judged.cause)
    return judged.amended(curve=curve_of(judged, host)).verdict


def _plainest_cause(judged: Judged, host: Host) -> str | None:
    """A stored probe is not shrunk. But what fails at any numbers is one finding, not one each."""
    probe = judged.probe
    if not judged.is_grave or probe.is_large or judged.symptom in ("crash", "timeout"):
        return None
    for call in dict.fromkeys([probe.row.calls[0], probe.form]):
        if (usual := holding(probe, call=call)) == probe:
            break
        there = worst(usual, host)
        if (there.symptom, there.way) == (judged.symptom, judged.way):
            return there.cause
    return None


def worst(probe: Probe, host: Host) -> Judged:
    """A grave failure, else a mild one, else the verdict of the highest order."""
    [results] = examine([probe], host)
    return max(reversed(results), key=lambda r: (r.is_grave, r.failure is not None))


def examine(probes: Sequence[Probe], host: Host) -> list[list[Judged]]:
    """The verdicts on probes that differ in their operands and seeds only, order by order."""
    way = METHODS[probes[0].way]
    script = _script(probes[0], way, host)
    if isinstance(script, str):
        return [[Judged(probe, way, "unsupported", script)] for probe in probes]
    outcomes = host.run(script, [inputs_for(probe, way.name) for probe in probes])
    return [
        _judge(probe, way, script, outcome, host)
        for probe, outcome in zip(probes, outcomes, strict=True)
    ]


def _script(probe: Probe, way: DiffMethod | None, host: Host) -> Script | str:
    """The script, or why the subject cannot run it."""
    if way and way.name in probe.row.ruled_out:
        return f"its documentation says that it has no {way.phrase}"
    script = script_for(probe, way.name if way else None, host.subject)
    if script is None:
        return f"{host.subject.framework.profile.title or 'it'} has no such function"
    lacking = host.lacks(script.needs)
    return f"lacks {', '.join(lacking)}" if lacking else script


def _arrays(value: Value) -> list[Array | None]:
    return [None if item is None else np.asarray(item) for item in value]


def _wrong_value(builder: FailureBuilder, outputs: list[Value]) -> Judged | None:
    if builder.probe.row.exact is None:
        return builder.spoiled_value(outputs) if is_spoiled(builder.probe, outputs) else None
    ruling = judge_value(builder.probe, outputs)
    return builder.about_value(ruling, outputs) if ruling else None


def _referee(
    probe: Probe, outputs: list[Value], host: Host
) -> Referee | DifferenceJudge | PrecisionJudge:
    if probe.row.exact:
        return Referee(probe, outputs)
    return (PrecisionJudge if probe.dtype in HALF else DifferenceJudge)(probe, outputs, host)


def _judge(
    probe: Probe, way: DiffMethod, script: Script, outcome: Outcome, host: Host
) -> list[Judged]:
    builder = FailureBuilder(probe, way, script, way)
    if isinstance(outcome, Raised):
        return _judge_raised(builder, outcome, host)
    if not isinstance(outcome, Returned):
        return [builder.no_answer(outcome)]
    if wrong := _wrong_value(builder, outcome.value[0]):
        return [wrong]
    referee = _referee(probe, outcome.value[0], host)
    results = []
    for step in (METHODS[way.inner], way) if way.inner else (way,):
        found, of_step = _arrays(outcome.value[step.order]), replace(builder, way=step)
        match ruling := referee.judge(step, found):
            case Agrees():
                results.append(Judged(probe, step, "pass"))
            case Inconclusive(reason):
                results.append(Judged(probe, step, "inconclusive", reason))
            case _:
                results.append(of_step.about(ruling, found))
        if step.order == 1 and host.subject.framework.peers:
            results[-1] = beside_peers(of_step, results[-1], outcome.value, host)
        if not results[-1].is_sound:
            break
    return results


def _judge_raised(builder: FailureBuilder, raised: Raised, host: Host) -> list[Judged]:
    """Find the step that raised: the forward pass, the first order or the second."""
    probe, way = builder.probe, builder.way
    below = examine([probe.but(way=way.inner)], host)[0] if way.inner else []
    below = [replace(judged, probe=probe) for judged in below]
    # An internal error counts even where there is no second order to judge.
    if below and not below[-1].is_sound and (below[-1].is_grave or raised.kind != "device"):
        return below
    script = _script(probe, None, host)
    assert isinstance(script, Script), "the forward pass needs nothing that its derivative does not"
    (forward,) = host.run(script, [inputs_for(probe, None)])
    of_forward = replace(builder, script=script, ran=None)
    if isinstance(forward, Raised):
        return [*below, _judge_rejected(of_forward, forward, host)]
    if not isinstance(forward, Returned):
        return [*below, of_forward.no_answer(forward)]
    if wrong := _wrong_value(of_forward, forward.value[0]):
        return [wrong]
    return [*below, _judge_derivative_raised(builder, raised, forward.value[0], host)]


def _judge_rejected(builder: FailureBuilder, raised: Raised, host: Host) -> Judged:
    """The op itself raised. That is unsupported only if it declines the call at any numbers."""
    probe, way = builder.probe, builder.way
    if raised.declines:
        reason = f"the forward pass raises {raised.types[0]}"
        if raised.kind == "refusal" or not takes_the_call(probe, host):
            return Judged(probe, way, "unsupported", reason)
        if not is_ordinary(probe):
            return Judged(probe, way, "inconclusive", f"{reason} at an unusual input")
    return builder.raises_in_the_call(raised)


def _judge_derivative_raised(
    builder: FailureBuilder, raised: Raised, outputs: list[Value], host: Host
) -> Judged:
    probe, way = builder.probe, builder.way
    if limit := limit_behind(raised, probe, outputs, host):
        return Judged(probe, way, "unsupported", limit)
    for name in () if raised.kind == "device" else way.simpler[:1]:
        # This way is built on that one, and may hit the same limit without the words for it.
        if (simpler := examine([probe.but(way=name)], host)[0][-1]).status == "unsupported":
            return Judged(probe, way, "unsupported", simpler.reason)
    referee = _referee(probe, outputs, host)
    truth = referee.excuse_for_raising(way) or referee.truth(way)
    if isinstance(truth, Inconclusive) and raised.kind != "device":
        return Judged(probe, way, "inconclusive", truth.reason)
    judged = builder.raises(raised, None if isinstance(truth, Inconclusive) else truth)
    if not raised.declines and control_raises(raised, probe, host):
        return judged.amended(cause=str(Cause(way.name, judged.symptom, what="every-op")))
    return judged


def curve_of(judged: Judged, host: Host) -> Curve | None:
    """Both derivatives around a failure's point, if it is in a function of one number."""
    probe, failure = judged.probe, judged.failure
    source = probe.operands[probe.positions[0]] if probe.operands else None
    if (
        failure is None
        or failure.kind not in ("wrong", "nonfinite", "accuracy")
        or failure.order == 0
        or not probe.row.elementwise
        or probe.dtype in COMPLEX
        or len(probe.sources) > 1
        or source is None
        or any(operand.shape for operand in probe.operands)
    ):
        return None
    at = float(source.values[0])
    reach = 1.0 if at == 0 or TINY <= abs(at) < HUGE else 0.75 * abs(at)
    operand = probe.row.operands[probe.positions[0]]
    steps = np.arange(-_POINTS_EACH_SIDE, _POINTS_EACH_SIDE + 1) / _POINTS_EACH_SIDE
    neighbours = []
    for x in at + reach * steps:
        operands = [np.array(x if o is source else o.values[0]) for o in probe.operands]
        frozen = freeze(probe.row, probe.dtype, operands)
        if operand.low <= x <= operand.high and math.isfinite(frozen[probe.positions[0]].values[0]):
            neighbours.append(probe.but(operands=frozen))
    script = _script(probe, METHODS[probe.way], host)
    assert isinstance(script, Script)
    outcomes = host.run(script, [inputs_for(near, probe.way) for near in neighbours])
    points = [
        (float(near.operands[probe.positions[0]].values[0]), *_heights(near, judged.way, outcome))
        for near, outcome in zip(neighbours, outcomes, strict=True)
    ]
    return Curve(at, *zip(*points, strict=True)) if points else None


def _heights(probe: Probe, way: DiffMethod, outcome: Outcome) -> tuple[float | None, float | None]:
    """The observed and the true derivative."""

    def height(array: Array | None) -> float | None:
        return None if array is None or not np.isfinite(array).all() else float(array.real.sum())

    if not isinstance(outcome, Returned) or judge_value(probe, outcome.value[0]):
        return None, None
    truth = Referee(probe, outcome.value[0]).truth(way)
    observed = _arrays(outcome.value[way.order])[0]
    return height(observed), height(truth[0] if isinstance(truth, list) else None)
