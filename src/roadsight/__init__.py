"""Roadsight."""
