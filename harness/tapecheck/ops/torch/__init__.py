"""PyTorch's own functions, beyond those that a shared row spells."""
