"""Hydra settings, a package so that Hydra finds them wherever `sweeps` is installed."""
