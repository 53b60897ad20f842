"""How far, and how fast, Hypothesis shrinks `programs()` on a faulty tape.

python benchmarks/shrinking.py [FAULT]
"""

import sys
import time

from hypothesis import HealthCheck, given, seed, settings

import tapecheck
from tapecheck.strategies import programs
from tapecheck.tapes.shrinking import lines_of


@seed(0)
@settings(max_examples=2000, deadline=None, suppress_health_check=list(HealthCheck), database=None)
@given(programs())
def conforms(fault, program):
    tapecheck.assert_conforms(program, f"tapecheck.tests.faulty_tapes:{fault}")


def main(fault="watch_ignores_nested_lists"):
    start = time.process_time()
    try:
        conforms(fault)
    except AssertionError as error:
        program = str(error).partition("def program")[2].partition("\n\n")[0]
        print(f"{error}\n{lines_of(program)} lines, in {time.process_time() - start:.0f} s")
    else:
        sys.exit("The fault was not found.")


if __name__ == "__main__":
    main(*sys.argv[1:])
