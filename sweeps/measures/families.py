"""From a family's name and settings to its class of laws at each size."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from omegaconf import OmegaConf

import permmix as pm
from permmix._numerics.checks import check_range
from permmix.spaces import MAX_DIM, Space
from sweeps.measures.plugins import load

OmegaConf.register_new_resolver("largest_radius", lambda dim: 12 if dim in (1, 2) else 6, replace=True)


def gaussian_scale(size: float) -> Space:
    """Centred normal laws whose scale runs from exp(−size) to exp(size)."""
    check_range("size", size, 0, 138)
    return pm.Interval(pm.GaussianScale(), math.exp(-size), math.exp(size))


def categorical(size: float, categories: int = 4) -> Space:
    """Categorical laws that give the first category a probability of at least exp(−size)."""
    check_range("size", size, 0, 700)
    return pm.Simplex(categories, math.exp(-size))


def binomial(size: float, trials: int = 10) -> Space:
    """Binomial laws whose log-odds of success run from −size to size."""
    check_range("size", size, 0, 30)
    return pm.Interval(pm.Binomial(trials), 1 / (1 + math.exp(size)), 1 / (1 + math.exp(-size)))


def randomised_response(size: float, categories: int = 4) -> Space:
    """The laws of a reported category, when the true one is exp(size) times as likely as each other one."""
    check_range("size", size, 0, 700)
    check_range("categories", categories, 2, MAX_DIM, whole=True)
    odds = np.where(np.eye(int(categories), dtype=bool), 1.0, math.exp(-size))
    return pm.Finite(pm.Categorical(), odds / odds[0].sum())


@dataclass(frozen=True)
class _ScipyLaw:
    """A function from θ to a law in scipy.stats.

    Unlike a closure, it is equal to another with the same settings, so points share what permmix has cached.
    """

    law: str
    parameter: str
    fixed: tuple[tuple[str, Any], ...]

    def __call__(self, theta: float) -> Any:
        from scipy import stats  # half a second, which the other families should not pay

        law = getattr(stats, str(self.law), None)
        if not isinstance(law, stats.rv_continuous | stats.rv_discrete):
            raise ValueError(f"law must be a name in scipy.stats, such as laplace, not {self.law!r}")
        return law(**{self.parameter: theta}, **dict(self.fixed))


def scipy(size: float, law: str, parameter: str, low: float | None = None, **fixed: Any) -> Space:
    """A SciPy law whose `parameter` runs over [−size, size], or over [low, low + size]."""
    family = pm.ScipyFamily(_ScipyLaw(law, parameter, tuple(sorted(fixed.items()))))
    return pm.Interval(family, -size, size) if low is None else pm.Interval(family, low, low + size)


# A family is a line here and a file in conf/family, whose settings arrive as keywords.
SPACES: dict[str, Callable[..., Space]] = {
    "gaussian": lambda size: pm.Interval(pm.Gaussian(), -size, size),
    "poisson": lambda size: pm.Interval(pm.Poisson(), 0, size),
    "poisson_range": lambda size, low=1: pm.Interval(pm.Poisson(), low, low + size),
    "gaussian_scale": gaussian_scale,
    "gaussian_ball": lambda size, dim=2: pm.Ball(dim, size),
    "categorical": categorical,
    "binomial": binomial,
    "randomised_response": randomised_response,
    "scipy": scipy,
}


@cache
def find_family(name: str) -> Callable[..., Space]:
    """A built-in family, or a user's `module.function` from a size and settings to a class of laws."""
    if name in SPACES:
        return SPACES[name]
    function = load("family", name)

    def checked(size: float, **settings: Any) -> Space:
        if not isinstance(space := function(size, **settings), Space):
            raise TypeError(f"it must return an Interval, a Ball, a Simplex or a Finite, not {space!r}")
        return space

    return checked
