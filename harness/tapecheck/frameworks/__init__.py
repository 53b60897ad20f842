"""One folder for each framework. No other part of the harness tells one from another."""

from tapecheck.frameworks.naming import parse_subject, parse_subjects
from tapecheck.frameworks.registry import framework_of, frameworks

__all__ = ["framework_of", "frameworks", "parse_subject", "parse_subjects"]
