"""Only the path under which the error bound was released."""
