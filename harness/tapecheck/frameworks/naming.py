"""Subjects as they are named on the command line: `NAME[,key=value...]`."""

import re
from functools import cache
from importlib.util import find_spec

from tapecheck.core.errors import UsageError
from tapecheck.frameworks.registry import OWN, framework_of, frameworks
from tapecheck.subject.naming import Subject

_NAME = re.compile(r"(?P<library>\w+|[\w.]+:[\w.]+)(==(?P<release>\d+(\.\d+){1,2}(rc\d+)?))?")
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
    keys = _keys(text, pairs)
    subject = Subject(
        framework,
        match["library"],
        release=match["release"],
        mode=keys.get("mode", "eager").lower(),
        device=keys.get("device", "cpu").lower().removesuffix(":0"),
        python=keys.get("python"),
    )
    if subject.mode not in (modes := framework.profile.modes):
        raise UsageError(f"`{text}`: {name} has no mode `{subject.mode}`; use {', '.join(modes)}")
    if not _DEVICE.fullmatch(subject.device):
        raise UsageError(f"`{text}`: a device is named like cpu, gpu or gpu:1")
    if subject.release and subject.python:
        raise UsageError(f"`{text}`: give either a release or python=, not both")
    return subject


def _keys(text: str, pairs: list[str]) -> dict[str, str]:
    keys: dict[str, str] = {}
    for pair in pairs:
        key, _, value = (part.strip() for part in pair.partition("="))
        key = key.lower()
        if key not in _KEYS:
            raise UsageError(f"`{text}`: unknown key `{key}`; use {', '.join(_KEYS)}")
        if not value or key in keys:
            raise UsageError(f"`{text}`: give `{key}` one value, as {key}=VALUE")
        keys[key] = value
    return keys


def parse_subjects(texts: list[str]) -> list[Subject]:
    """The subjects named, or else the installed frameworks."""
    profiles = [framework.profile for framework in frameworks().values()]
    texts = texts or [one.name for one in profiles if one.package and find_spec(one.package)]
    if not texts:
        titles = " nor ".join(profile.title for profile in profiles if profile.package)
        raise UsageError(f"neither {titles} is installed: install one, or name a subject with -s")
    subjects = list(dict.fromkeys(map(parse_subject, texts)))
    names = [subject.name for subject in subjects]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"two subjects would both be shown as `{name}`: rename one's folder")
    return subjects
