"""The mathematics behind the longer rows: forward definitions over arrays of balls."""
