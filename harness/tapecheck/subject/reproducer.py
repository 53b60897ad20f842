"""A failure as a standalone script, which needs only NumPy and the subject."""

import re
from textwrap import indent, shorten, wrap

from tapecheck.core.arrays import literal
from tapecheck.core.privacy import scrub
from tapecheck.core.showing import show_outcome
from tapecheck.core.verdict import Failure, Reproducer
from tapecheck.core.wording import printable
from tapecheck.script import Crashed, Raised, TimedOut
from tapecheck.subject.naming import Subject, with_version
from tapecheck.subject.supervisor import Host

# Assertions read a tensor with `np.asarray`. But a user's own tensor need have only `.numpy()`,
# and NumPy cannot convert TensorFlow's bfloat16 scalars.
_ASARRAY = """\
def asarray(tensor):
    return np.asarray(tensor.numpy() if hasattr(tensor, "numpy") else tensor)
"""


def standalone(failure: Failure, host: Host) -> str:
    subject = host.subject
    body = _call(failure.reproducer, subject)
    if subject.device != "cpu" and (placement := subject.framework.placement):
        index = int(subject.device.partition(":")[2] or 0)
        body = "\n".join([*placement(subject.device_kind, index), indent(body, "    ")])
    if failure.kind == "timeout":
        watchdog = f"faulthandler.dump_traceback_later({host.limits.seconds:g}, exit=True)"
        body = f"import faulthandler\n\n{watchdog}\n{body}"
    heading = f"{failure.summary} Seen on {with_version(subject.name, host.about.version)}."
    return _comment(heading) + _module(failure.reproducer, body, subject)


def reproduces(failure: Failure, host: Host, *, fresh: bool = True) -> bool:
    """Whether the script fails in the way that was seen, if `fresh` in a process of its own."""
    if fresh:
        host.restart()
    # The host has already chosen the device, and keeps the time itself.
    call = _call(failure.reproducer, host.subject)
    outcome = host.run_main(_module(failure.reproducer, call, host.subject))
    if failure.kind in ("crash", "timeout"):
        return isinstance(outcome, Crashed | TimedOut)
    # To raise where only an accidental rule says otherwise is a convention.
    has_raised = failure.kind == "raises" or failure.observed.startswith("raises ")
    if has_raised and not failure.reproducer.raises:
        return show_outcome(outcome) == failure.observed
    return isinstance(outcome, Raised) and outcome.types[0] == "AssertionError"


def _comment(text: str) -> str:
    """Whatever the subject said stays in the comment, and cannot declare an encoding."""
    harmless = re.sub(r"coding(?=[:=])", "coding ", printable(scrub(text)))
    lines = wrap(shorten(harmless, 500), 98)
    return "".join(f"# {line}\n" for line in lines)


def _module(reproducer: Reproducer, body: str, subject: Subject) -> str:
    code = f"{reproducer.source.strip()}\n\n\n{body.strip()}\n"
    return "\n".join(_preamble(code, subject)) + f"\n\n\n{code}"


def _preamble(code: str, subject: Subject) -> list[str]:
    def uses(name: str) -> bool:
        return re.search(rf"(?<![\w.\"']){name}\b", code) is not None

    framework = subject.framework
    lines = ["import numpy as np"] if uses("np") else []
    lines.append(framework.imports(subject.library))
    if special := [name for name in ("inf", "nan") if uses(name)]:
        lines.append(f"from numpy import {', '.join(special)}")
    if uses("bfloat16"):
        lines.append(framework.bfloat16)
    return [*lines, "", framework.settings] if framework.settings else lines


def _input_names(reproducer: Reproducer) -> list[str]:
    """Those of the program's parameters, where it spells them out."""
    if signature := re.search(r"^def program\(\w+((?:, \w+)*)\):", reproducer.source, re.MULTILINE):
        return signature[1].split(", ")[1:]
    return [f"x{number}" for number in range(len(reproducer.inputs))]


def _call(reproducer: Reproducer, subject: Subject) -> str:
    names = _input_names(reproducer)
    lines = [f"{name} = {literal(x)}" for name, x in zip(names, reproducer.inputs, strict=True)]
    call = f"program({', '.join([subject.framework.root, *names])})"
    if reproducer.repeats > 1:
        return "\n".join([*lines, f"for _ in range({reproducer.repeats}):", f"    {call}"])
    if reproducer.raises is None:
        return "\n".join([*lines, f"result = {call}", _assertion(reproducer, subject)])
    return "\n".join(
        [
            *lines,
            "try:",
            f"    {call}",
            "except Exception as error:",
            f"    assert {reproducer.raises!r} in [c.__name__ for c in type(error).__mro__], error",
            "else:",
            f"    raise AssertionError({f'expected {reproducer.raises}'!r})",
        ]
    )


def _assertion(reproducer: Reproducer, subject: Subject) -> str:
    text = reproducer.assertion
    is_bfloat16 = any(x.dtype.name == "bfloat16" for x in reproducer.inputs)
    reader = subject.framework.asarray or _ASARRAY * (subject.is_own or is_bfloat16)
    if not reader or "np.asarray(" not in text:
        return text
    return f"\n\n{reader}\n\n{text.replace('np.asarray(', 'asarray(')}"
