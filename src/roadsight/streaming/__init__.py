"""A source through the pipeline to the writers."""
