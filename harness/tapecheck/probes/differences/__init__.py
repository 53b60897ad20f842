"""The judge of rows that have no definition: it differences the op's own forward values."""
