"""The rules of `tf.GradientTape` as cases, and the means to write more of them."""

from importlib import import_module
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
    modules = (import_module(f"tapecheck_cases.families.{family}") for family in FAMILIES)
    return [found for module in modules for found in cases_in(module)]
