"""The cases in PyTorch's words. Importing this gives each its twin."""

from tapecheck_cases.torch_twins import kinks, nesting, targets, watching

__all__ = ["kinks", "nesting", "targets", "watching"]
