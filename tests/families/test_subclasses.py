"""A user's subclass of ScalarFamily gives the right value, or is told that its panels miss some mass."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import permmix as pm


@dataclass(frozen=True)
class Exponential(pm.families.ScalarFamily):
    """The default panels are even in log x, and never reach 0."""

    discrete = False

    def to_natural(self, theta):
        return np.log(theta)

    def from_natural(self, position):
        return np.exp(position)

    def log_likelihoods(self, atoms, x, offset):
        logs = -np.log(atoms) - (x + offset)[:, None] / atoms
        return logs.max(axis=1), logs - logs.max(axis=1, keepdims=True)

    def sample(self, thetas, rng):
        return rng.exponential(thetas)

    def renyi(self, first, second):
        return np.log(np.add(first, second) ** 2 / 4 / first / second)


class ExponentialFromZero(Exponential):
    def panel_edges(self, atoms):
        return np.append(0, 2 ** np.arange(np.log2(atoms[0]) - 1, np.log2(atoms[-1]) + 7))


@pytest.mark.parametrize("module", ["mine", "permmix.families.exponential"])
def test_panels_that_miss_mass_are_refused(module):
    family = type("New", (Exponential,), {"__module__": module})()
    with pytest.raises(ValueError, match="override panel_edges"):
        pm.log1p_chi2(pm.Mixture(family, [1, 4], [50, 50]))


@pytest.mark.parametrize(
    ("family", "make", "atoms"),
    [
        (ExponentialFromZero(), lambda scale: stats.expon(0, scale), [1, 4]),
        (type("Copy", (pm.Binomial,), {"__module__": "mine"})(30), lambda p: stats.binom(30, p), [0, 0.1]),
    ],
)
def test_panels_that_span_the_laws_give_the_right_value(family, make, atoms):
    found, expected = (pm.log1p_chi2(pm.Mixture(f, atoms, [50, 50])) for f in (family, pm.ScipyFamily(make)))
    assert abs(found.value - expected.value) <= found.error + expected.error < 1e-10
