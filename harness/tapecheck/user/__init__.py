"""Checks of the user's own functions, run in the user's own process."""
