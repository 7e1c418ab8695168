"""What the library returns: a number with its error, or two numbers around the truth."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from permmix._numerics.types import Floats

Kind = Literal["exact", "asymptotic", "sampled", "lower_bound"]
Value = TypeVar("Value", float, Floats)


@dataclass(frozen=True)
class Estimate(Generic[Value]):
    """A computed value, with its error and the method that gave it.

    Attributes
    ----------
    value : float or numpy.ndarray
        The value.
    error : float or numpy.ndarray
        Its absolute error, of the same shape. `kind` says what it means.
    method : str
        The method that gave the value.
    kind : {"exact", "asymptotic", "sampled", "lower_bound"}
        The error is, in turn: rounding and truncation; an estimate of the next term; one standard error;
        or how far above the value the truth may be.

    References
    ----------
    The quantities estimated are those of arXiv:2509.12584.

    Examples
    --------
    >>> estimate = pm.log1p_chi2(pm.Mixture(pm.Gaussian(), [0, 3]))
    >>> round(estimate.value, 4), estimate.error < 1e-11, estimate.kind
    (0.4974, True, 'exact')
    """

    value: Value
    error: Value
    method: str
    kind: Kind

    def __post_init__(self) -> None:
        if isinstance(self.value, float):  # NumPy's scalars print and serialise badly
            object.__setattr__(self, "value", float(self.value))
            object.__setattr__(self, "error", float(self.error))


@dataclass(frozen=True)
class Bracket:
    """Two numbers that enclose a quantity.

    Attributes
    ----------
    lower, upper : float
        The ends: `lower` ≤ truth ≤ `upper`.
    proven : bool
        Whether a theorem gives both ends, rather than numerical evidence alone. Even then, the allowances
        for quadrature and rounding are tested, and are not interval arithmetic.

    References
    ----------
    The quantities enclosed are those of arXiv:2509.12584.

    Examples
    --------
    >>> bracket = pm.capacity(pm.Interval(pm.Gaussian(), -1, 1))
    >>> bool(0 < bracket.lower <= bracket.upper), bracket.proven
    (True, True)
    """

    lower: float
    upper: float
    proven: bool = True

    def __post_init__(self) -> None:
        if not self.lower <= self.upper:
            raise ArithmeticError(
                f"the bracket's lower end {self.lower} is not below its upper end {self.upper}"
            )
