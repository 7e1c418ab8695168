"""The Kullback–Leibler divergence and the total variation between Pₙ and Qₙ. docs/distances.md explains."""

from permmix.distances._estimate import kl, tv

__all__ = ["kl", "tv"]
