"""`audit`: whether the gradients of one real training step are right, and if not, where."""
