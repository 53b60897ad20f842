"""One run of a function, recorded op by op, so that each op can be run again by itself."""
