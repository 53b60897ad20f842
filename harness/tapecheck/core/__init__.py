"""The records that pass between the layers, and the plumbing that they all use."""
