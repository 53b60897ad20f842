"""Giving a twin to a case of another module."""

from collections.abc import Callable
from typing import Any

from tapecheck_cases import cases_of


def twin(case: str, **answer: Any) -> Callable[[Callable[..., object]], None]:
    """As `Case.twin`, for the shipped case with this id."""
    return next(one for one in cases_of(case.partition("/")[0]) if one.id == case).twin(**answer)
