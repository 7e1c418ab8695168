"""Quadrature rules that turn a family's densities into a finite table of masses."""
