"""The one error that users are meant to see."""


class UsageError(Exception):
    """Bad input, or a run that cannot be made. The command prints the message and exits with 2."""
