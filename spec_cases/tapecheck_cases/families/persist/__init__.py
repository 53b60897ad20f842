"""PERSIST: the life of a tape, and what it keeps alive."""
