"""NONE: when a gradient is None, when it is zero, and when it is an error."""
