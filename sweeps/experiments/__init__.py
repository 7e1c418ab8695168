"""Experiments: sets of ordinary sweeps, and one table that sums them up."""
