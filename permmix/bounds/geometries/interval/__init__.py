"""Bounds and witnesses for an interval of a scalar family."""
