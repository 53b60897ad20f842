"""What is tested: a library at one release, in one mode, on one device."""

from dataclasses import dataclass, replace
from pathlib import Path

from tapecheck.script import Mode
from tapecheck.subject.framework import Framework

NIGHTLY = "nightly"
"""The release that stands for today's build."""


@dataclass(frozen=True)
class Subject:
    framework: Framework
    library: str
    """The framework's name, or `module:attribute`."""
    release: str | None = None
    mode: Mode = "eager"
    device: str = "cpu"
    python: str | None = None

    @property
    def is_own(self) -> bool:
        """Whether it is the user's own, and no release of anything that we know."""
        return ":" in self.library

    @property
    def compiles(self) -> bool:
        return self.mode in self.framework.profile.compiling_modes

    @property
    def is_slow(self) -> bool:
        return self.mode in self.framework.profile.slow_modes

    @property
    def peers(self) -> "list[Subject]":
        return [replace(self, framework=x, mode=x.profile.modes[0]) for x in self.framework.peers]

    @property
    def device_kind(self) -> str:
        return self.device.partition(":")[0]

    @property
    def text(self) -> str:
        """As on the command line. It is how a subject travels to another process."""
        return self._spelled(self.python)

    @property
    def name(self) -> str:
        """The name in results. An interpreter is shown by its environment's folder alone."""
        path = Path(self.python or "")
        folder = path.parent.parent if path.parent.name in ("bin", "Scripts") else path
        return self._spelled(folder.name or path.name or self.python)

    def _spelled(self, python: str | None) -> str:
        parts = [f"{self.library}=={self.release}" if self.release else self.library]
        if self.mode != "eager":
            parts.append(f"{self.framework.profile.mode_key}={self.mode}")
        if self.device != "cpu":
            parts.append(f"device={self.device}")
        if python:
            parts.append(f"python={python}")
        return ",".join(parts)


def with_version(name: str, version: str) -> str:
    """A subject's name and then its version, unless the name has said it or there is none."""
    is_said = name.partition(",")[0].endswith(f"=={version}")
    return name if is_said or version in ("", "unknown") else f"{name} {version}"
