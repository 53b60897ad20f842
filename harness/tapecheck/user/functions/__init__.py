"""A TensorFlow or JAX function, seen as a map between NumPy arrays."""
