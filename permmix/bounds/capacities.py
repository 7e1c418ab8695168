"""The χ² capacity of a class."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from permmix.bounds.pairs import SHORT, best_lopsided, slowest_pair
from permmix.bounds.rounding import down, up
from permmix.bounds.rulers import Ruler, ruler_for
from permmix.mixture import MAX_N, Mixture
from permmix.overlap import centred_factor
from permmix.results import Bracket
from permmix.spaces import Interval

_LONG = 300.0  # past this natural length, a closed form stands in for even grids


def capacity(space: Interval) -> Bracket:
    """The χ² capacity of eq. 12, which is the most that λ₂ + λ₃ + … can be."""
    ruler = ruler_for(space)
    return _capacity(ruler) if space.low < space.high else Bracket(0.0, 0.0)


@lru_cache(maxsize=1024)
def _capacity(ruler: Ruler) -> Bracket:
    # Atoms at least 3.5 apart each keep 1 − Σ_j e^(−(3.5 j)²/8) of their own posterior.
    spaced = (ruler.length // 3.5 + 1) * 0.7815 - 1
    lower = max([spaced, *map(_information, _priors(ruler))])
    return Bracket(down(lower), up(ruler.capacities(*ruler.whole)[0]))


def _priors(ruler: Ruler) -> Iterator[Mixture]:
    if ruler.length < SHORT:
        yield best_lopsided(ruler, MAX_N, _information)
    elif ruler.length < _LONG:
        yield slowest_pair(ruler)
        for k in sorted({max(round(ruler.length / spacing), 2) + 1 for spacing in (2.0, 2.5, 3.0)}):
            yield Mixture(ruler.space.family, ruler.space.at(np.linspace(0, 1, k)))


def _information(prior: Mixture) -> float:
    """The χ² mutual information: the overlap matrix's trace, less 1."""
    return float(np.square(centred_factor(prior.channel())).sum())
