"""Looking for new failures, and shrinking them."""
