"""The frameworks, found by looking: each folder here lists its own in `FRAMEWORKS`."""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path

from tapecheck.subject.framework import Framework

OWN = "module:attribute"
"""The name of the framework of every subject that is named in this form."""


@cache
def frameworks() -> dict[str, Framework]:
    """By name, in the order of their ranks."""
    folders = [one.name for one in pkgutil.iter_modules([str(Path(__file__).parent)]) if one.ispkg]
    packages = [import_module(f"{__package__}.{name}") for name in folders if name != "tests"]
    found: list[Framework] = [one for package in packages for one in package.FRAMEWORKS]
    found.sort(key=lambda framework: framework.profile.rank)
    return {framework.profile.name: framework for framework in found}


def framework_of(library: str) -> Framework | None:
    """None for a name that only someone else's results have."""
    return frameworks().get(OWN if ":" in library else library)
