"""Bounds and witnesses for a simplex of categorical laws."""
