"""The rules as cases, a module or package a family. A rule id is never renumbered or reused."""
