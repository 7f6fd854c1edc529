"""A writer for each output format, and the picture."""
