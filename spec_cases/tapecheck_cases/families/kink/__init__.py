"""KINK: ties, edges and NaN, where the derivative is a matter of convention."""
