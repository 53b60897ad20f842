"""One check on one subject: print it, run it, judge it."""
