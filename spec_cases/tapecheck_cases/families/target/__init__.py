"""TARGET: targets, sources and seeds."""
