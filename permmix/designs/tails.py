"""Designs for the tail conditions of Theorems 1.9 and 1.11. The class gives only their scale, its upper end.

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
    """The grid's `step` is on the family's natural scale, and shrinks in proportion for a scale below 1."""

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
        placed = 0
        while placed < n:
            cell = math.floor(family.to_natural(scale * self.quantile((placed + 1) / n, n)) / step)
            atom = float(family.from_natural(cell * step))
            count = max(math.floor(n * self.tail(atom / scale, n)) - placed, 1)
            negative = (count + placed % 2) // 2 * (self.symmetric and family == Gaussian() and cell > 0)
            for signed, share in ((atom, count - negative), (-atom, negative)):
                if share:
                    atoms.append(signed)
                    counts.append(share)
            placed += count
            _check_atoms(len(atoms), n, "take a larger step or a lighter tail")
        return Mixture(family, atoms, counts).distinct


@dataclass(frozen=True)
class Bounded(Quantiles):
    """Case 1 of both theorems: the uniform law on [−h, h] for Gaussian means, or [0, h] for Poisson rates."""

    within = symmetric = True
    families = (Gaussian(), Poisson())

    def tail(self, t: float, n: int) -> float:
        return 1 - t

    def quantile(self, mass: float, n: int) -> float:
        return 1 - mass


@dataclass(frozen=True)
class SubGaussian(Quantiles):
    """Theorem 1.9, case 2: N(0, s²). At most 2 exp(−t²/2s²) of the means lie t or more from 0."""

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
    """Theorem 1.11, case 2: the exponential law of mean s. At most exp(−t/s) of the rates reach t."""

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
    """Theorem 1.9, case 3: the weak ℓp norm of eq. 20 is at most the scale."""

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
    """A Pareto law of index `p`, shifted to start at 0."""

    def __post_init__(self) -> None:
        Quantiles.__post_init__(self)
        _WeakBall.__post_init__(self)

    def tail(self, t: float, n: int) -> float:
        return (1 + t) ** -self.p

    def quantile(self, mass: float, n: int) -> float:
        return mass ** (-1 / self.p) - 1


@dataclass(frozen=True)
class Assouad(_WeakBall):
    """Theorem A.3: means 4i√(log n) less a random bit, for as many i as the ball holds, and the rest 0."""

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
    """Theorem 1.11, case 3: a shifted Pareto law of index `p`, shrunk until the p-th moment is within sᵖ."""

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
