"""Whole runs: the suite, the fuzzer and the gate."""
