"""The error for a case that is badly written."""


class CaseError(ValueError):
    """The message names the case, the cause and the cure."""
