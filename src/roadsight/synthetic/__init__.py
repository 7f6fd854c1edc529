"""The renderer: whole streets with exact truth, and obstacles placed into real pairs."""
