"""Exceptions that are no fault of the op: the subject declines, or fails whatever the op."""

import numpy as np

from tapecheck.ops.table import OPS
from tapecheck.probes.data import Probe
from tapecheck.probes.printer import inputs_for, script_for
from tapecheck.probes.values import freeze, holding, plain
from tapecheck.script import Raised, Returned, Value
from tapecheck.subject.supervisor import Host

DECLINES = "declines to differentiate it"
# Every tape has it, in every dtype, and its second derivative is not zero.
_CONTROL = OPS["multiply"]


def limit_behind(raised: Raised, probe: Probe, outputs: list[Value], host: Host) -> str | None:
    """The subject's limit that explains why a derivative raised after these outputs, if any."""
    if raised.kind == "refusal":
        return f"{DECLINES}, with {raised.types[0]}"
    if raised.kind == "device":
        return None
    if probe.way == "jacobian_loop" and not _suits_the_loop(probe, outputs):
        return "the loop takes no empty target and no mixed dtypes, whatever the op (JAC-07)"
    if raised.declines and probe.row is not _CONTROL and control_raises(raised, probe, host):
        return f"this way of differentiating raises {raised.types[0]} on {_CONTROL.name} too"
    return None


def takes_the_call(probe: Probe, host: Host) -> bool:
    """Whether the op runs at plain numbers, so that what it rejected was the probe's numbers."""
    if probe.is_large:
        return False
    usual = holding(probe)
    script = script_for(usual, None, host.subject)
    if usual == probe or script is None:
        return False
    return isinstance(host.run(script, [inputs_for(usual, None)])[0], Returned)


def _suits_the_loop(probe: Probe, outputs: list[Value]) -> bool:
    arrays = [np.asarray(y) for y in outputs]
    dtypes = {y.dtype.name for y in arrays} | {probe.operands[i].dtype for i in probe.positions}
    return len(dtypes) == 1 and all(y.size for y in arrays)


def control_raises(raised: Raised, probe: Probe, host: Host) -> bool:
    """Whether every op would raise this, when differentiated in the probe's way."""
    call = _CONTROL.calls[0]
    operands = freeze(_CONTROL, probe.dtype, plain(_CONTROL, call, probe.dtype))
    control = Probe(_CONTROL.name, call.key, probe.dtype, probe.way, _CONTROL.names, operands)
    script = script_for(control, control.way, host.subject)
    if script is None or host.lacks(script.needs):
        return False
    (outcome,) = host.run(script, [inputs_for(control, control.way)])
    return isinstance(outcome, Raised) and outcome.types[0] == raised.types[0]
