"""A tape program as data: its syntax, its validity, its run on the reference and its text."""
