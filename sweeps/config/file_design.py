"""`design=file`: the one point that a user's parameters make."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from pathlib import Path
from typing import Any

import numpy as np

import permmix as pm
from permmix._numerics.types import Floats
from permmix.mixture import MAX_ATOMS
from permmix.spaces import Space
from sweeps.config.parameter_file import read_parameters
from sweeps.errors import SweepError
from sweeps.measures.point import NamedOptions
from sweeps.plan.fingerprint import digest
from sweeps.plan.grid import real

_SMALLEST = 1e-100  # size


@dataclass(frozen=True)
class Given:
    design: NamedOptions  # named for the parameters themselves, however the file spells or orders them
    size: float
    n: int


def given_point(path: Any, step: Any, space: Callable[[float], Space]) -> Given:
    if not isinstance(path, str) or not path:
        raise SweepError("design=file needs design.path, a CSV or Parquet file with a column named theta.")
    atoms, counts = read_parameters(Path(path).expanduser())
    if counts.sum() < 2:
        raise SweepError(f"design.path: {path} must hold at least 2 parameters.")
    try:
        example = space(1.0)
        if step is not None:
            step = real("design.step", step)
            atoms = _rounded(example, atoms, step)
        mixture = pm.Mixture(example.family, atoms + 0.0, counts).distinct
        if len(mixture.atoms) > MAX_ATOMS:
            raise ValueError(
                f"{len(mixture.atoms):,} distinct values are past the limit of {MAX_ATOMS:,}. "
                "design.step=0.05 rounds them to a twentieth of the noise's standard deviation"
            )
        size = _least_size(space, mixture.atoms)
    except ValueError as error:
        raise SweepError(f"design.path: {path}: {error}.") from error
    parameters = mixture.atoms.tolist(), mixture.counts.tolist()
    settings = {"contents": digest(parameters)} | ({} if step is None else {"step": step})
    return Given(NamedOptions("file", settings, parameters), size, mixture.n)


def _rounded(space: Space, atoms: Floats, step: float) -> Floats:
    family = space.family
    if step <= 0 or not isinstance(family, pm.families.ScalarFamily):
        raise ValueError("design.step must be positive, and is for Gaussian and Poisson families")
    return family.from_natural(step * np.round(family.to_natural(family.check_atoms(atoms)) / step))


def _least_size(space: Callable[[float], Space], atoms: Floats) -> float:
    """By bisection, since the classes grow with their size. It is rounded up to a grid's 12 digits."""

    def too_small(size: float) -> bool:
        try:
            return not space(size).contains(atoms)
        except ValueError:  # past the family's largest class
            return False

    low, high = _SMALLEST, 1 / _SMALLEST
    if not too_small(low):
        raise ValueError("every θ is in the family's class of size 0, so there is nothing to measure")
    for _ in range(100):
        middle = (low * high) ** 0.5 if high > 2 * low else (low + high) / 2
        low, high = (middle, high) if too_small(middle) else (low, middle)
    size = real("size", high)
    if too_small(size):
        size = float(Context(prec=12, rounding=ROUND_CEILING).create_decimal(high))
    try:
        space(size)
    except ValueError:
        raise ValueError(
            f"no class of this family holds these θ, of shape {atoms.shape}. Check family and its settings"
        ) from None
    return size
