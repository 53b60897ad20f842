"""WATCH: what a tape tracks."""
