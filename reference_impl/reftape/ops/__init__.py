"""The ops. Each has its kernel, its derivative and its public function in one place.

Complex cotangents follow TensorFlow: a holomorphic op multiplies by its conjugated slope (INT-10).
A derivative is None or zero at higher orders according to which tensors its formula reads (NEST-06,
NEST-07), so the formulas here read the same ones as TensorFlow's.
"""
