"""The rules as cases, one module a family. A rule id is never renumbered or reused."""
