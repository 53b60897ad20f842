"""How a recorded step is judged: op by op, as a whole, and against its other paths."""
