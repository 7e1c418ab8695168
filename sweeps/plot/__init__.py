"""Figures of a result table."""
