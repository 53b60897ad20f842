"""Networks: graphs of ops, under transformations that must not change their gradient."""
