"""The error bound, which judges any script that runs on the reference."""
