"""Subjects as they are named on the command line: `NAME[,key=value...]`."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Self, cast

from tapecheck.core.errors import UsageError
from tapecheck.core.script import Dialect, Mode

PACKAGES = {"tf": "tensorflow", "jax": "jax"}

_NAME = re.compile(
    r"(?P<framework>tf|jax)(==(?P<release>\d+(\.\d+){1,2}(rc\d+)?))?|reference|[\w.]+:[\w.]+"
)
_DEVICE = re.compile(r"[a-z][a-z0-9_]*(:\d+)?")
_KEYS = ("mode", "device", "python")


@dataclass(frozen=True)
class Subject:
    library: str
    """`tf`, `jax`, `reference` or `module:attribute`."""
    release: str | None = None
    mode: Mode = "eager"
    device: str = "cpu"
    python: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        name, *pairs = (part.strip() for part in text.split(","))
        match = _NAME.fullmatch(name if ":" in name else name.lower().replace(" ", ""))
        if not match:
            raise UsageError(
                f"unknown subject `{name}`: use tf, jax, reference, a release such as tf==2.15.1,"
                " or module:attribute"
            )
        keys = _keys(text, pairs)
        subject = cls(
            library=match["framework"] or match[0],
            release=match["release"],
            mode=cast(Mode, keys.get("mode", "eager").lower()),
            device=keys.get("device", "cpu").lower().removesuffix(":0"),
            python=keys.get("python"),
        )
        if subject.mode not in subject._modes:
            modes = ", ".join(subject._modes)
            raise UsageError(f"`{text}`: {name} has no mode `{subject.mode}`; use {modes}")
        if not _DEVICE.fullmatch(subject.device):
            raise UsageError(f"`{text}`: a device is named like cpu, gpu or gpu:1")
        if subject.release and subject.python:
            raise UsageError(f"`{text}`: give either a release or python=, not both")
        return subject

    @property
    def _modes(self) -> tuple[Mode, ...]:
        if self.library == "reference":
            return ("eager",)
        return ("eager", "jit") if self.library == "jax" else ("eager", "function", "xla")

    @property
    def dialect(self) -> Dialect:
        return "jax" if self.library == "jax" else "tf"

    @property
    def device_kind(self) -> str:
        return self.device.partition(":")[0]

    @property
    def name(self) -> str:
        """The name in results. An interpreter is shown by its environment's folder alone."""
        parts = [f"{self.library}=={self.release}" if self.release else self.library]
        if self.mode != "eager":
            parts.append(f"mode={self.mode}")
        if self.device != "cpu":
            parts.append(f"device={self.device}")
        if self.python:
            path = Path(self.python)
            folder = path.parent.parent if path.parent.name == "bin" else path
            parts.append(f"python={folder.name or path.name or self.python}")
        return ",".join(parts)


def with_version(name: str, version: str) -> str:
    """A subject's name and then its version, unless the name has said it or there is none."""
    is_said = name.partition(",")[0].endswith(f"=={version}")
    return name if is_said or version in ("", "unknown") else f"{name} {version}"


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
    texts = texts or [name for name, package in PACKAGES.items() if find_spec(package)]
    if not texts:
        raise UsageError(
            "neither TensorFlow nor JAX is installed: install one, or name a subject with -s"
        )
    subjects = list(dict.fromkeys(map(Subject.parse, texts)))
    names = [subject.name for subject in subjects]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"two subjects would both be shown as `{name}`: rename one's folder")
    return subjects
