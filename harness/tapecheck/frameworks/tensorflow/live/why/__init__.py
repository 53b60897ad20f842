"""Where the path of a TensorFlow gradient broke, and how to mend it."""
