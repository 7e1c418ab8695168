"""Designs for the tail conditions of Theorems 1.9 and 1.11. The space gives only their scale, its upper end.

The i-th largest parameter is the (1 − i/n)-quantile of a law, rounded toward 0 on a grid. So the empirical
tail never exceeds the law's, and the number of atoms grows far more slowly than n.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import erfc, erfcinv

from permmix._numerics.checks import check_range
from permmix.designs.base import Design
from permmix.families import Gaussian, Poisson
from permmix.mixture import MAX_ATOMS, Mixture
from permmix.spaces import Interval, Space


@dataclass(frozen=True)
class Quantiles(Design):
    """A design that takes the rounded quantiles of a law. A subclass gives the law's tail and its inverse.

    The grid's `step` is on the family's natural scale, and shrinks in proportion for a scale below 1.
    """

    step: float = 0.25
    within = False
    symmetric: ClassVar[bool] = False  # whether Gaussian means take both signs

    def __post_init__(self) -> None:
        check_range("step", self.step, 1e-6, 100)

    @abstractmethod
    def tail(self, t: float, n: int) -> float:
        """The law's mass beyond t scales."""

    @abstractmethod
    def quantile(self, mass: float, n: int) -> float:
        """The inverse of `tail`."""

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        assert isinstance(space, Interval)
        family, scale = space.family, space.high
        step = self.step * min(1.0, float(family.to_natural(scale)))
        atoms: list[float] = []
        counts: list[int] = []
        takes_both_signs = self.symmetric and family == Gaussian()
        placed = 0
        while placed < n:  # one grid value at a time, from the largest down
            cell = math.floor(family.to_natural(scale * self.quantile((placed + 1) / n, n)) / step)
            atom = float(family.from_natural(cell * step))
            count = max(math.floor(n * self.tail(atom / scale, n)) - placed, 1)
            # Signs alternate along the ranks.
            negative = (count + placed % 2) // 2 if takes_both_signs and cell > 0 else 0
            for signed, share in ((atom, count - negative), (-atom, negative)):
                if share:
                    atoms.append(signed)
                    counts.append(share)
            placed += count
            _check_atoms(len(atoms), n, "take a larger step or a lighter tail")
        return Mixture(family, atoms, counts).distinct


@dataclass(frozen=True)
class Bounded(Quantiles):
    """Quantiles of the uniform law on [−h, h] for normal means, or on [0, h] for Poisson rates.

    Parameters
    ----------
    step : float
        The spacing of the grid to which the values are rounded, in standard deviations of the noise. It
        shrinks in proportion for a scale below one of those.

    References
    ----------
    Case 1 of Theorems 1.9 and 1.11 of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Gaussian(), -2, 2)
    >>> pm.designs.Bounded(step=1)(space, 100).atoms
    array([-1.,  0.,  1.])
    """

    within = symmetric = True
    families = (Gaussian(), Poisson())

    def tail(self, t: float, n: int) -> float:
        return 1 - t

    def quantile(self, mass: float, n: int) -> float:
        return 1 - mass


@dataclass(frozen=True)
class SubGaussian(Quantiles):
    """Normal means at the quantiles of N(0, s²). At most 2 exp(−t²/2s²) of them lie t or more from 0.

    The scale s is the upper end of the space.

    Parameters
    ----------
    step : float
        The spacing of the grid to which the values are rounded, in standard deviations of the noise. It
        shrinks in proportion for a scale below one of those.

    References
    ----------
    Case 2 of Theorem 1.9 of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Gaussian(), -1, 1)
    >>> pm.designs.SubGaussian(step=1)(space, 100).atoms
    array([-2., -1.,  0.,  1.,  2.])
    """

    symmetric = True
    families = (Gaussian(),)

    @property
    def condition(self) -> str:
        return "sub-Gaussian"

    def tail(self, t: float, n: int) -> float:
        return float(erfc(t / math.sqrt(2)))

    def quantile(self, mass: float, n: int) -> float:
        return math.sqrt(2) * abs(float(erfcinv(mass)))

    def regret_rate(self, space: Space, n: int) -> float:
        return math.log(n) ** 2


@dataclass(frozen=True)
class SubExponential(Quantiles):
    """Poisson rates at the quantiles of the exponential law of mean s. At most exp(−t/s) of them reach t.

    The scale s is the upper end of the space.

    Parameters
    ----------
    step : float
        The spacing of the grid to which the values are rounded, in standard deviations of the noise. It
        shrinks in proportion for a scale below one of those.

    References
    ----------
    Case 2 of Theorem 1.11 of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Poisson(), 0, 1)
    >>> pm.designs.SubExponential(step=1)(space, 100).atoms
    array([0.  , 0.25, 1.  , 2.25, 4.  ])
    """

    families = (Poisson(),)

    @property
    def condition(self) -> str:
        return "subexponential"

    def tail(self, t: float, n: int) -> float:
        return math.exp(-t)

    def quantile(self, mass: float, n: int) -> float:
        return -math.log(mass)

    def regret_rate(self, space: Space, n: int) -> float:
        return math.log(n) ** 3


@dataclass(frozen=True)
class _WeakBall(Design):
    """A design for case 3 of Theorem 1.9: the weak ℓp norm of eq. 20 is at most the scale."""

    p: float = 2.0
    within = False
    families = (Gaussian(),)

    def __post_init__(self) -> None:
        check_range("p", self.p, 0.25, 100)

    @property
    def condition(self) -> str:
        return f"weak ℓp, p = {self.p:.12g}"

    def regret_rate(self, space: Space, n: int) -> float:
        p = self.p
        return n ** (1 / (1 + p)) * math.log(n) ** ((4 + 3 * p) / (2 + 2 * p))


@dataclass(frozen=True)
class WeakLp(_WeakBall, Quantiles):
    """Normal means at the quantiles of a Pareto law shifted to start at 0, with weak ℓp norm at most s.

    The scale s is the upper end of the space.

    Parameters
    ----------
    step : float
        The spacing of the grid to which the values are rounded, in standard deviations of the noise. It
        shrinks in proportion for a scale below one of those.
    p : float
        The index of the tail. A smaller one is heavier.

    References
    ----------
    Case 3 of Theorem 1.9, and equation 20, of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Gaussian(), -1, 1)
    >>> pm.designs.WeakLp(step=1, p=2)(space, 100).counts[:3]
    array([75, 14,  5])
    """

    def __post_init__(self) -> None:
        Quantiles.__post_init__(self)
        _WeakBall.__post_init__(self)

    def tail(self, t: float, n: int) -> float:
        return (1 + t) ** -self.p

    def quantile(self, mass: float, n: int) -> float:
        return mass ** (-1 / self.p) - 1


@dataclass(frozen=True)
class Assouad(_WeakBall):
    """Isolated normal means 4i√(log n) less a random bit, for i = 1, 2, …, and the rest 0.

    There are as many as keep the weak ℓp norm at most s, the upper end of the space. Each bit is hard to
    estimate, which gives the paper's lower bound on the regret.

    Parameters
    ----------
    p : float
        The index of the tail. A smaller one is heavier.

    References
    ----------
    Theorem A.3 of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Gaussian(), -1, 1)
    >>> pm.designs.Assouad(p=2)(space, 10**4, rng=0).counts
    array([9994,    1,    1,    1,    1,    1,    1])
    """

    def place(self, space: Space, n: int, rng: np.random.Generator) -> Mixture:
        assert isinstance(space, Interval)
        family, scale = space.family, space.high
        i = np.arange(1, min(n - 1, MAX_ATOMS) + 1)
        spikes = 4 * i * math.sqrt(math.log(n))
        # Among m spikes, m − i + 1 reach the i-th, and the norm allows n (scale / spike)ᵖ.
        room = n * np.minimum(scale / spikes, 1) ** self.p + i - 1
        m = int((np.minimum.accumulate(room) >= i).sum())
        _check_atoms(m + 1, n, "take a larger p")
        return Mixture(family, [0, *(spikes[:m] - rng.integers(2, size=m))], [n - m, *[1] * m])


@dataclass(frozen=True)
class Moment(Quantiles):
    """Poisson rates at the quantiles of a shifted Pareto law, shrunk until their p-th moment is at most sᵖ.

    The scale s is the upper end of the space.

    Parameters
    ----------
    step : float
        The spacing of the grid to which the values are rounded, in standard deviations of the noise. It
        shrinks in proportion for a scale below one of those.
    p : float
        The order of the moment and the index of the tail, at least 1.

    References
    ----------
    Case 3 of Theorem 1.11 of arXiv:2509.12584.

    Examples
    --------
    >>> space = pm.Interval(pm.Poisson(), 0, 1)
    >>> mix = pm.designs.Moment(p=2)(space, 1000)
    >>> bool(np.average(mix.atoms**2, weights=mix.counts) <= 1)
    True
    """

    p: float = 2.0
    families = (Poisson(),)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("p", self.p, 1, 100)

    @property
    def condition(self) -> str:
        return f"p-th moment, p = {self.p:.12g}"

    def tail(self, t: float, n: int) -> float:
        return (1 + t / self._shrink(n)) ** -self.p

    def quantile(self, mass: float, n: int) -> float:
        return self._shrink(n) * (mass ** (-1 / self.p) - 1)

    def regret_rate(self, space: Space, n: int) -> float:
        p = self.p
        return (n * math.log(n) ** (p + 1)) ** (3 / (2 * p + 1))

    def _shrink(self, n: int) -> float:
        """Unshrunk, the moment is below Σ 1/i ≤ 1 + log n."""
        return (1 + math.log(n)) ** (-1 / self.p)


def _check_atoms(count: int, n: int, remedy: str) -> None:
    if count > MAX_ATOMS:
        raise ValueError(
            f"at n = {n} this design is past the limit of {MAX_ATOMS} distinct atoms: "
            f"lower n or the size, or {remedy}"
        )
