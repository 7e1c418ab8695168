"""One face for SciPy's two kinds of distribution object."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from permmix._numerics.types import Floats


@dataclass(frozen=True, eq=False)
class Law:
    """A frozen distribution such as `stats.t(3)`, or a random variable such as `stats.Normal()`."""

    source: Any

    @cached_property
    def support(self) -> Floats:
        return np.array(self.source.support(), dtype=float)

    @cached_property
    def discrete(self) -> bool:
        if hasattr(self.source, "ppf"):
            return hasattr(getattr(self.source, "dist", self.source), "pmf")
        return bool(self.source.pmf(self.landmarks[1]) > 0)

    @cached_property
    def landmarks(self) -> Floats:
        """A low quantile, the median and a high one. SciPy may find a discrete law's by summing."""
        classic = hasattr(self.source, "ppf")
        tail = 0.25 if classic and self.discrete else 1e-3
        with np.errstate(all="ignore"):
            return (self.source.ppf if classic else self.source.icdf)(np.array([tail, 0.5, 1 - tail]))

    @property
    def listed(self) -> Floats | None:
        """The support of a law made by `rv_discrete(values=…)`."""
        values = getattr(getattr(self.source, "dist", self.source), "xk", None)
        return None if values is None else values + (self.support[0] - values[0])

    def log_density(self, x: Floats) -> Floats:
        """A pole counts as 0, as does a NaN from far in a tail. The check of the total mass covers both."""
        with np.errstate(all="ignore"):
            logs = (self.source.logpmf if self.discrete else self.source.logpdf)(x)
        return np.where(logs < np.inf, logs, -np.inf)

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        if not hasattr(self.source, "rvs"):
            return self.source.sample(size, rng=rng)
        # For a discrete law, `rvs` drops a fractional `loc`, and refuses a number of trials such as 4.0.
        if not (self.discrete and self.landmarks[1] % 1):
            with suppress(TypeError):
                return self.source.rvs(size=size, random_state=rng)
        return self.source.ppf(rng.random(size))


def log_densities(laws: list[Law], x: Floats) -> Floats:
    """The laws run along a new last axis."""
    return np.stack([law.log_density(x) for law in laws], axis=-1)
