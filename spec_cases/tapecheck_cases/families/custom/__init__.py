"""CUSTOM: gradients that the user supplies."""
