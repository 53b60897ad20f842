"""The frameworks, found by looking: each folder here lists its own in `FRAMEWORKS`."""

import pkgutil
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from tapecheck.script import Mode
from tapecheck.subject.framework import Framework, LiveCode

if TYPE_CHECKING:
    from tapecheck.live.seam import Live

OWN = "module:attribute"
"""The name of the framework of every subject that is named in this form."""


def import_own(library: str, root: str) -> str:
    """How a standalone script gets `module:attribute` under the name `root`."""
    module, _, attribute = library.partition(":")
    # A script's own folder is on the path, but the subject was found in the current one.
    find = 'import sys; sys.path.insert(0, "")\n'
    if "." in attribute:
        return f"{find}import {module}\n{root} = {module}.{attribute}"
    return f"{find}from {module} import {attribute}" + ("" if attribute == root else f" as {root}")


@cache
def _all() -> list[Framework]:
    folders = [one.name for one in pkgutil.iter_modules([str(Path(__file__).parent)]) if one.ispkg]
    packages = [import_module(f"{__package__}.{name}") for name in folders if name != "tests"]
    found: list[Framework] = [one for package in packages for one in package.FRAMEWORKS]
    return sorted(found, key=lambda framework: framework.profile.rank)


def modes_of(library: str) -> dict[Mode, Framework]:
    """Its usual mode comes first. Empty for a name that only someone else's results have."""
    name = OWN if ":" in library else library
    return {mode: one for one in _all() if one.profile.name == name for mode in one.profile.modes}


def framework_of(library: str) -> Framework | None:
    """In its usual mode."""
    return next(iter(modes_of(library).values()), None)


def frameworks() -> dict[str, Framework]:
    """By name, in the order of their ranks."""
    return {one.profile.name: one for one in _all() if one is framework_of(one.profile.name)}


def lives() -> list["Live"]:
    """The live code of each framework that this process has imported, in the order of ranks."""
    parts = (one.part(LiveCode) for one in frameworks().values())
    return [import_module(x.module).LIVE for x in parts if x and sys.modules.get(x.package)]
