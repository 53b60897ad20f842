"""The fuzzer: a campaign plans shards, workers run them, and a journal keeps what they find."""
