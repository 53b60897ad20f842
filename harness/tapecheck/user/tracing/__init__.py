"""What TensorFlow ran under a tape, and where the path of a gradient broke."""
