"""All that the rest of tapecheck may know of a framework. `tapecheck.frameworks` has them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

from tapecheck.core.exceptions import Errors
from tapecheck.script import Mode

Part = TypeVar("Part")


@dataclass(frozen=True, kw_only=True)
class Profile:
    name: str
    """As on the command line."""
    title: str
    rank: int = 5
    """Lists and reports have the lowest first."""
    package: str | None = None
    """What pip installs and Python imports. Without one, it has no releases."""
    companions: Sequence[str] = ()
    """What must be installed beside a release of it."""
    nightly: str | None = None
    """The package of its nightly builds."""
    engine: "Profile | None" = None
    """That of the framework on which it runs, which is installed beside a release of it."""
    default: Literal["always", "alone", "never"] = "always"
    """When, if it is installed, it is a subject of a run that names none. `alone` is for when no
    other would be."""
    gpu_extra: str = ""
    gpu_since: str = "0"
    """The first release whose `gpu_extra` installs all that a GPU needs."""
    tracker: str | None = None
    releases: Sequence[str] = ()
    """`bisect` searches these. A framework whose defects ship has them from `release_table`."""
    modes: Sequence[Mode] = ("eager",)
    """Frameworks may share a name if their modes differ."""
    mode_key: str = "mode"
    """What its users call a mode."""
    compiling_modes: Sequence[Mode] = ()
    """Those in which each new shape costs a compilation to machine code."""
    slow_modes: Sequence[Mode] = ()
    """Those in which that takes seconds, so that `check` keeps to what models use most."""


@dataclass(frozen=True)
class LiveCode:
    """A framework's part in the checks of a user's own code, which imports the framework."""

    package: str
    """It is loaded only once the user's code has imported this."""
    module: str
    """The module whose `LIVE` is a `tapecheck.live.seam.Live`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Framework:
    profile: Profile
    root: str
    """What scripts call it."""
    host: Path
    """A file whose `load(name, device)` gives its `Library`, inside the subject's process."""
    parts: Sequence[object]
    """Its `Errors`, and at most one for each kind of check. A kind with none does not apply."""
    imports: Callable[[str], str]
    """Given a subject's library: how a standalone script imports it as `root`."""
    bfloat16: str = "from ml_dtypes import bfloat16"
    asarray: str = ""
    """Defines `asarray(tensor)` for a standalone script, if NumPy's own cannot read its tensors."""
    settings: str = ""
    """What a standalone script must set, as the host does."""
    placement: Callable[[str, int], list[str]] | None = None
    """Given a kind of device and its index: lines that end in a `with` that selects it."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables that its process starts with."""
    peer: "Callable[[], Framework | Sequence[Framework]] | None" = None
    """Gives another that runs the same calls and should give the same results, or several."""

    @property
    def peers(self) -> "Sequence[Framework]":
        others = self.peer() if self.peer else ()
        return [others] if isinstance(others, Framework) else others

    @property
    def errors(self) -> Errors:
        return self.part(Errors) or Errors()

    def part(self, kind: type[Part]) -> Part | None:
        return next((part for part in self.parts if isinstance(part, kind)), None)
