"""Judging a gradient by differences of the function's own forward pass."""
