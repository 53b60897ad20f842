"""The judges: the comparator, the error bound and the referee."""
