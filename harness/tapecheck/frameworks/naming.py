"""Subjects as they are named on the command line: `NAME[,key=value...]`."""

import re
from functools import cache
from importlib.util import find_spec

from packaging.version import Version

from tapecheck.core.errors import UsageError
from tapecheck.frameworks.registry import OWN, framework_of, frameworks, modes_of
from tapecheck.subject.naming import NIGHTLY, Subject

_RELEASE = rf"\d+(\.\d+){{1,2}}(rc\d+)?|{NIGHTLY}"
_NAME = re.compile(rf"(?P<library>\w+|[\w.]+:[\w.]+)(==(?P<release>{_RELEASE}))?")
_DEVICE = re.compile(r"[a-z][a-z0-9_]*(:\d+)?")
_KEYS = ("mode", "device", "python")


@cache
def parse_subject(text: str) -> Subject:
    name, *pairs = (part.strip() for part in text.split(","))
    match = _NAME.fullmatch(name if ":" in name else name.lower().replace(" ", ""))
    framework = framework_of(match["library"]) if match else None
    if not match or not framework or (match["release"] and not framework.profile.package):
        names = ", ".join(known for known in frameworks() if known != OWN)
        raise UsageError(
            f"unknown subject `{name}`: use {names}, a release such as tf==2.15.1, or {OWN}"
        )
    if match["release"] == NIGHTLY and not framework.profile.nightly:
        raise UsageError(f"`{name}`: {framework.profile.title} has no nightly package")
    mode_key, modes = framework.profile.mode_key, modes_of(match["library"])
    keys = _keys(text, pairs, mode_key)
    if (mode := keys.get("mode", next(iter(modes))).lower()) not in modes:
        raise UsageError(f"`{text}`: {name} has no {mode_key} `{mode}`; use {', '.join(modes)}")
    subject = Subject(
        modes[mode],
        match["library"],
        release=match["release"],
        mode=mode,
        device=keys.get("device", "cpu").lower().removesuffix(":0"),
        python=keys.get("python"),
    )
    if not _DEVICE.fullmatch(subject.device):
        raise UsageError(f"`{text}`: a device is named like cpu, gpu or gpu:1")
    first = framework.profile.gpu_since
    is_numbered = subject.release not in (None, NIGHTLY)
    if subject.device_kind == "gpu" and is_numbered and Version(match["release"]) < Version(first):
        raise UsageError(
            f"`{text}`: before {first}, pip cannot install the CUDA libraries. Make an environment"
            " that has them, and name it with python="
        )
    if subject.release and subject.python:
        raise UsageError(f"`{text}`: give either a release or python=, not both")
    return subject


def _keys(text: str, pairs: list[str], mode_key: str) -> dict[str, str]:
    keys: dict[str, str] = {}
    for pair in pairs:
        key, _, value = (part.strip() for part in pair.partition("="))
        key = "mode" if key.lower() == mode_key else key.lower()
        if key not in _KEYS:
            raise UsageError(f"`{text}`: unknown key `{key}`; use {mode_key}, device, python")
        if not value or key in keys:
            raise UsageError(f"`{text}`: give `{key}` one value, as {key}=VALUE")
        keys[key] = value
    return keys


def parse_subjects(texts: list[str]) -> list[Subject]:
    """The subjects named, or else the installed frameworks."""
    profiles = [one.profile for one in frameworks().values() if one.profile.package]
    for kind in ("always", "alone"):
        texts = texts or [
            x.name for x in profiles if x.default == kind and find_spec(str(x.package))
        ]
    if not texts:
        titles = ", ".join(profile.title for profile in profiles if profile.default != "never")
        raise UsageError(f"none of {titles} is installed: install one, or name a subject with -s")
    subjects = list(dict.fromkeys(map(parse_subject, texts)))
    names = [subject.name for subject in subjects]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"two subjects would both be shown as `{name}`: rename one's folder")
    return subjects
