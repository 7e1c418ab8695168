"""Argument checks and general numerical routines, shared by the rest of the library."""
