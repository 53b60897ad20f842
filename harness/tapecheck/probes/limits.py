"""Exceptions that are no fault of the op: the subject declines, or fails whatever the op."""

import numpy as np

from tapecheck.core.exceptions import is_refusal
from tapecheck.core.script import Raised, Value
from tapecheck.ops.table import OPS
from tapecheck.probes.data import Probe
from tapecheck.probes.printer import inputs_for, script_for
from tapecheck.probes.values import freeze, plain
from tapecheck.subject.supervisor import Host

# Every tape has it, in every dtype, and its second derivative is not zero.
_CONTROL = OPS["multiply"]


def limit_behind(raised: Raised, probe: Probe, outputs: list[Value], host: Host) -> str | None:
    """The subject's limit that explains why a derivative raised after these outputs, if any."""
    if is_refusal(raised):
        return f"declines to differentiate it, with {raised.types[0]}"
    if probe.way == "jacobian_loop" and not _suits_the_loop(probe, outputs):
        return "the loop takes no empty target and no mixed dtypes, whatever the op (JAC-07)"
    if probe.row is not _CONTROL and _control_raises(raised.types[0], probe, host):
        return f"this way of differentiating raises {raised.types[0]} on {_CONTROL.name} too"
    return None


def _suits_the_loop(probe: Probe, outputs: list[Value]) -> bool:
    arrays = [np.asarray(y) for y in outputs]
    dtypes = {y.dtype.name for y in arrays} | {probe.operands[i].dtype for i in probe.positions}
    return len(dtypes) == 1 and all(y.size for y in arrays)


def _control_raises(exception: str, probe: Probe, host: Host) -> bool:
    """A fault that every op would show is left to the control's own probes, so it is found once."""
    call = _CONTROL.calls[0]
    operands = freeze(_CONTROL, probe.dtype, plain(_CONTROL, call, probe.dtype))
    control = Probe(_CONTROL.name, call.key, probe.dtype, probe.way, _CONTROL.names, operands)
    script = script_for(control, control.way, host.subject)
    if script is None or host.lacks(script.needs):
        return False
    (outcome,) = host.run(script, [inputs_for(control, control.way)])
    return isinstance(outcome, Raised) and outcome.types[0] == exception
