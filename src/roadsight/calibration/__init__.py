"""Calibrating a rig, checking it, and refining its disparity correction."""
