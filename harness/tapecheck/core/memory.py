"""Python's collector, in the processes that are ours alone."""

import gc

# The default of 700 has it search the op table and the corpus again and again as they load.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def collect_seldom() -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
