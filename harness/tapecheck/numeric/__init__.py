"""Judging a gradient by differences of a function's own values, in floats and with NumPy alone."""
