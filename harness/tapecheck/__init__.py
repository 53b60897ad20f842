"""A conformance suite and differential fuzzer for gradients."""
