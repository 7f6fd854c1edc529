"""Measuring and classifying vehicles from camera pairs on a gantry."""
