"""Bounds and witnesses for a class of finitely many laws."""
