"""The shape rules that families of ops share. Each draws a valid call from a first shape."""
