"""Scoring boxes and depth against labels."""
