"""The rules of `tf.GradientTape` as cases, and the means to write more of them."""

from functools import cache
from importlib import import_module
from operator import attrgetter
from pkgutil import iter_modules
from types import ModuleType

from tapecheck_cases.case import EAGER, NOT_XLA, Case, case
from tapecheck_cases.errors import CaseError
from tapecheck_cases.expected import array, slices

__all__ = [
    "EAGER",
    "FAMILIES",
    "NOT_XLA",
    "Case",
    "CaseError",
    "all_cases",
    "array",
    "case",
    "cases_in",
    "slices",
]

FAMILIES = (
    "watch",
    "none",
    "int",
    "target",
    "persist",
    "nest",
    "jac",
    "custom",
    "flow",
    "mode",
    "kink",
    "tutorial",
)


def cases_in(module: ModuleType) -> list[Case]:
    """The cases that a module holds, in the order of their definition."""
    return list(dict.fromkeys(item for item in vars(module).values() if isinstance(item, Case)))


def all_cases() -> list[Case]:
    """The cases that ship, by family and rule. The first case of a rule states the rule."""
    import_module("tapecheck_cases.torch_twins")
    return [found for family in FAMILIES for found in cases_of(family)]


@cache
def cases_of(family: str) -> list[Case]:
    """A large family is a package, whose modules share out its rules by subject."""
    whole = import_module(f"tapecheck_cases.families.{family}")
    if not hasattr(whole, "__path__"):
        return cases_in(whole)
    parts = [
        import_module(part.name) for part in iter_modules(whole.__path__, f"{whole.__name__}.")
    ]
    return sorted((found for part in parts for found in cases_in(part)), key=attrgetter("rule"))
