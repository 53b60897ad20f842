"""Drawing tape programs."""
