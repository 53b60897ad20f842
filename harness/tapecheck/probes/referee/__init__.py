"""The referee: it judges values and derivatives from an op's forward definition alone."""
