"""The rest of the public functions, and the options that no other row sets: an expression each."""
