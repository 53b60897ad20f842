"""Op probes: their data, where they are drawn, and their scripts."""
