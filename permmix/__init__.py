"""Permutation mixtures in numbers, after arXiv:2509.12584."""

from permmix import designs
from permmix.families import Gaussian, Poisson
from permmix.mixture import Mixture
from permmix.overlap import overlap_matrix
from permmix.results import Bracket, Estimate
from permmix.spaces import Interval
from permmix.spectra import Spectrum, spectrum

__all__ = [
    "Bracket",
    "Estimate",
    "Gaussian",
    "Interval",
    "Mixture",
    "Poisson",
    "Spectrum",
    "designs",
    "overlap_matrix",
    "spectrum",
]
