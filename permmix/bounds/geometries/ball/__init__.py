"""Bounds and witnesses for a ball of Gaussian mean vectors."""
