"""The user's own code, running in our process: the seam to its framework, and its safe keeping."""
