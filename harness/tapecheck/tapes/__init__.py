"""Generated programs that mix ops with everything that can be done to a tape."""
