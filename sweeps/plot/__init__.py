"""Figures of a sweep's table. Each function draws on Matplotlib axes and returns them.

The report calls these same functions. docs/figures.md shows how to combine and adjust them.
"""

from sweeps.plot._estimates import divergence, kl, measures, regret, tv, worst_regret
from sweeps.plot._growth import bracket, collapse, exponents, second_elbow
from sweeps.plot._maps import bracket_ratio, phase_map, witness
from sweeps.plot._regrets import estimators
from sweeps.plot._selection import NothingToDrawError
from sweeps.plot._spectra import spectra
from sweeps.plot._style import paper_style

__all__ = [
    "NothingToDrawError",
    "bracket",
    "bracket_ratio",
    "collapse",
    "divergence",
    "estimators",
    "exponents",
    "kl",
    "measures",
    "paper_style",
    "phase_map",
    "regret",
    "second_elbow",
    "spectra",
    "tv",
    "witness",
    "worst_regret",
]
