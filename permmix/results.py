"""What the library returns: a number with its error, or two numbers around the truth."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from permmix._numerics.types import Floats

Kind = Literal["exact", "asymptotic", "sampled", "lower_bound"]
Value = TypeVar("Value", float, Floats)


@dataclass(frozen=True)
class Estimate(Generic[Value]):
    """A value, how far off it may be, and the method that gave it.

    `kind` says what `error` means:

    - `exact`: rounding and truncation;
    - `asymptotic`: an estimate of the next term;
    - `sampled`: one standard error;
    - `lower_bound`: the truth is above `value`, by at most `error`.

    An array of values has an array of errors.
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
    """`lower` ≤ truth ≤ `upper`: by a theorem if `proven`, else on numerical evidence alone."""

    lower: float
    upper: float
    proven: bool = True

    def __post_init__(self) -> None:
        if not self.lower <= self.upper:
            raise ArithmeticError(
                f"the bracket's lower end {self.lower} is not below its upper end {self.upper}"
            )
