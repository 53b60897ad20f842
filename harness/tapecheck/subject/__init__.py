"""Naming, starting and supervising the implementation under test."""
