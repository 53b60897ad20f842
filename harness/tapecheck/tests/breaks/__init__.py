"""Real TensorFlow with one op broken at a time, and what `check` makes of it."""
