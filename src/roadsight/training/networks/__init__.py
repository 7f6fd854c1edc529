"""One file for each part of the model, over shared blocks."""
