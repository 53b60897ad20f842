"""Checks of the user's own functions."""
