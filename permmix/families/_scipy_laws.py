"""One interface to SciPy's two kinds of univariate law: classic frozen ones, and the distribution classes."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import scipy

from permmix._numerics.types import Floats

# Error allowance, relative. Adding `loc` to a value and taking it off again rounds twice, and a `loc` typed
# as a decimal was rounded once. Two values of discrete laws that are this close count as one.
SHIFT_ROUNDING = 4 * np.finfo(float).eps
# Heuristic. A discrete law with this much mass per octave at both distances from 0 is too wide to sum.
_FAR_VALUES, _FAR_MASS = np.array([2.0**24, 2.0**26]), 1e-6
# Heuristics for differentiating a distribution function: the step as a share of the law's width, and the
# least ratio of the derivative to its error. Quadrature measures what noise is left.
_DERIVATIVE_STEP, _SIGNAL_TO_NOISE = 0.03, 1000
_FIRST_VALUES = 1024  # Heuristic: so many of a discrete law's lowest values are searched for its quartiles.
_LOG_NORMAL_RANGE = -600.0  # Above this log, a probability is safely clear of underflow.


@dataclass(frozen=True, eq=False)
class Law(ABC):
    """A SciPy distribution `source`, the member of a family at `theta`, with the ends of its `support`."""

    source: Any
    theta: float | tuple[float, ...]
    support: Floats
    discrete: ClassVar[bool]

    def __str__(self) -> str:
        return f"the law at θ = {self.theta}"

    @property
    @abstractmethod
    def quantiles(self) -> Floats:
        """A low quantile, the median and a high one."""

    @property
    def breakpoints(self) -> Floats:
        """Places that quadrature should not step over. Some may be infinite."""
        return np.append(self.quantiles, self.support)

    @abstractmethod
    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        """Draw `size` observations."""

    @abstractmethod
    def _log_density(self, x: Floats) -> Floats:
        """Ask SciPy for the log-density, or the log-probability, at a flat array of points."""

    def log_density(self, x: Floats, strict: bool = False) -> Floats:
        """Return the log-density, which is NaN where SciPy cannot evaluate it and −inf at a pole.

        If `strict`, a density that overflows inside SciPy, and has no substitute, raises a ValueError.
        """
        with _calling_scipy(f"evaluate the density of {self}"):
            logs, overflowed = _evaluate_around_overflows(self._log_density, x.ravel())
            if overflowed.any():
                logs[overflowed] = self._log_density_from_cdf(x.ravel()[overflowed])
        if strict and (failed := overflowed & np.isnan(logs)).any():
            raise ValueError(f"SciPy cannot evaluate the density of {self} at x = {x.ravel()[failed][0]:.6g}")
        logs = logs.reshape(x.shape)
        outside = (x < self.support[0]) | (x > self.support[1])
        return np.where((logs == np.inf) | (np.isnan(logs) & outside), -np.inf, logs)

    def _log_density_from_cdf(self, x: Floats) -> Floats:
        """Return a substitute for a log-density that overflows inside SciPy, or NaN if there is none."""
        return np.full(len(x), np.nan)

    def _quantiles_at(self, tail: float) -> Floats:
        with _calling_scipy(f"find the quantiles of {self}"):
            inverse = self.source.ppf if _is_classic(self.source) else self.source.icdf
            quantiles = np.array(inverse(np.array([tail, 0.5, 1 - tail])), dtype=float)
        if not np.isfinite(quantiles).all():
            raise ValueError(f"SciPy gives {self} the quantiles {quantiles}, which are not all finite")
        return quantiles


class ContinuousLaw(Law):
    """A law with a density."""

    discrete = False

    @cached_property
    def quantiles(self) -> Floats:
        return self._quantiles_at(1e-3)

    @cached_property
    def breakpoints(self) -> Floats:
        """The components of a `stats.Mixture` add theirs, since a narrow one may lie between quantiles."""
        components = [as_law(part, self.theta) for part in getattr(self.source, "components", [])]
        return np.concatenate([super().breakpoints, *(law.breakpoints for law in components)])

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        with _calling_scipy(f"draw from {self}"):
            if _is_classic(self.source):
                return self.source.rvs(size=size, random_state=rng)
            return self.source.sample(size, rng=rng)

    def _log_density(self, x: Floats) -> Floats:
        return self.source.logpdf(x)

    def _log_density_from_cdf(self, x: Floats) -> Floats:
        """Differentiate the distribution function, wherever that gives a few sure digits."""
        step = _DERIVATIVE_STEP * np.ptp(self.quantiles)
        try:
            slope = scipy.differentiate.derivative(self.source.cdf, x, initial_step=step, maxiter=2)
        except ArithmeticError:
            return np.full(len(x), np.nan)
        noise = np.maximum(slope.error, np.finfo(float).eps / step)
        return np.where(slope.df > _SIGNAL_TO_NOISE * noise, np.log(slope.df), np.nan)


class DiscreteLaw(Law):
    """A law on the whole numbers, or on a list of values, shifted by `loc`.

    SciPy gives probability 0 wherever x − loc is off by a rounding error, so the shift is applied here.
    """

    discrete = True

    @cached_property
    def loc(self) -> float:
        if not hasattr(self.source, "dist"):
            return 0.0
        after_shapes = self.source.args[self.source.dist.numargs :]
        return float(after_shapes[0] if after_shapes else self.source.kwds.get("loc", 0))

    @cached_property
    def listed(self) -> Floats | None:
        """The sorted values of a law made by `rv_discrete(values=…)`, before the shift."""
        return getattr(getattr(self.source, "dist", self.source), "xk", None)

    @cached_property
    def quantiles(self) -> Floats:
        """The quartiles. SciPy may search for them by summing the whole support, so it is asked last."""
        if self.listed is None and np.isfinite(self.support[0]):
            first = self.support[0] + np.arange(_FIRST_VALUES)
            cdf = np.exp(self.log_density(first)).cumsum()
            if cdf[-1] >= 0.75:
                return first[np.searchsorted(cdf, [0.25, 0.5, 0.75])]
        if (self.log_density(self.loc + _FAR_VALUES) > np.log(_FAR_MASS / _FAR_VALUES)).all():
            raise ValueError(
                f"{self} is too wide or heavy-tailed to sum: it has mass past {_FAR_VALUES[1]:g}"
            )
        return self._quantiles_at(0.25)

    def nearest_values(self, x: Floats) -> tuple[Floats, np.ndarray]:
        """Return the unshifted value nearest each x, and whether x is that value up to rounding."""
        unshifted = x - self.loc
        if self.listed is None:
            values = np.round(unshifted)
        else:
            values = self.listed[np.searchsorted(self.listed[:-1] / 2 + self.listed[1:] / 2, unshifted)]
        return values, np.abs(unshifted - values) <= SHIFT_ROUNDING * np.maximum(np.abs(x), abs(self.loc))

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        with _calling_scipy(f"draw from {self}"):
            if not _is_classic(self.source):
                return self.source.sample(size, rng=rng)
            if self.listed is None:  # `rvs` rounds listed values to whole numbers.
                with suppress(TypeError):  # It also refuses a number of trials such as 4.0.
                    return self._unshifted("rvs", size=size, random_state=rng) + self.loc
            return self._unshifted("ppf", rng.random(size)) + self.loc

    def _log_density(self, x: Floats) -> Floats:
        values, possible = self.nearest_values(x)
        logs = np.full(len(x), -np.inf)
        if self.listed is not None:
            masses = getattr(self.source, "dist", self.source).pk
            return np.where(possible, np.log(masses[np.searchsorted(self.listed, values)]), logs)
        logs[possible] = self._unshifted("logpmf", values[possible])
        # `logpmf` often subtracts log-factorials, which costs a binomial of 10⁷ trials 8 digits.
        large = logs > _LOG_NORMAL_RANGE
        logs[large] = np.log(self._unshifted("pmf", values[large]))
        return logs

    def _unshifted(self, method: str, *args: Floats, **options: Any) -> Floats:
        """Call a method of the same law with loc = 0."""
        if not hasattr(self.source, "dist"):
            return getattr(self.source, method)(*args, **options)
        generic = self.source.dist
        named_shapes = {name: value for name, value in self.source.kwds.items() if name != "loc"}
        return getattr(generic, method)(
            *args, *self.source.args[: generic.numargs], **named_shapes, **options
        )


def as_law(source: Any, theta: float | tuple[float, ...]) -> Law:
    """Wrap what a family's `make` returned for `theta`, or raise a ValueError that says what is wrong."""
    support = np.empty(0)
    with suppress(AttributeError, TypeError), np.errstate(all="ignore"):
        support = np.array(source.support(), dtype=float)
    if support.shape != (2,):
        raise ValueError(
            f"make({theta}) must return one univariate scipy.stats distribution with its parameters set, "
            f"not {source!r}"
        )
    if np.isnan(support).any():
        raise ValueError(
            f"θ = {theta} is outside the family: SciPy rejects the parameters that make gives it"
        )
    kind = DiscreteLaw if _is_discrete(source, support) else ContinuousLaw
    return kind(source, theta, support)


def _is_discrete(source: Any, support: Floats) -> bool:
    if _is_classic(source):
        return hasattr(getattr(source, "dist", source), "pmf")
    # Every distribution class has a `pmf`, and a transformed continuous one's recurses without end. So ask
    # `pdf`: a discrete law's is infinite at each whole number in its support, and 0 just beside it.
    whole = np.round(np.clip(0, *support))
    step = max(2.0**-30, 2 * np.spacing(abs(whole)))
    with _calling_scipy(f"evaluate the density of {source!r}"):
        return source.pdf(whole + np.array([-step, 0, step])).tolist() == [0, np.inf, 0]


def log_densities(laws: list[Law], x: Floats, strict: bool = False) -> Floats:
    """Evaluate the laws along a new last axis. A density that SciPy cannot evaluate counts as 0."""
    logs = np.stack([law.log_density(x, strict) for law in laws], axis=-1)
    return np.where(np.isnan(logs), -np.inf, logs)


def _is_classic(source: Any) -> bool:
    return hasattr(source, "ppf")


@contextmanager
def _calling_scipy(task: str) -> Iterator[None]:
    """Turn SciPy's exceptions into ValueErrors, and silence its warnings: quadrature checks the values."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"SciPy cannot {task}: {type(error).__name__}: {error}") from error


def _evaluate_around_overflows(function: Callable[[Floats], Floats], x: Floats) -> tuple[Floats, np.ndarray]:
    """Return a function's values, and mark the points at which it raises. They are found by bisection."""
    try:
        return function(x), np.zeros(len(x), dtype=bool)
    except ArithmeticError:
        if len(x) <= 1:
            return np.full(len(x), np.nan), np.ones(len(x), dtype=bool)
    values, marks = zip(
        *(_evaluate_around_overflows(function, half) for half in np.array_split(x, 2)), strict=True
    )
    return np.concatenate(values), np.concatenate(marks)
