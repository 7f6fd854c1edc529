"""Vehicles upload stereo pairs, and a server fuses them into one road map. This needs the `edge` extra."""
