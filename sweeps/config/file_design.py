"""`design=file`: the one point (size, n) of a sweep over a user's own parameters.

Size is a sweep's notion: permmix knows classes of laws, and `measures.families` numbers them by size.
So the search for a file's size is here, and asks permmix only whether a class holds the parameters.
"""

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
from sweeps.errors import SettingsError
from sweeps.measures.point import NamedOptions
from sweeps.plan.axes import DIGITS, real
from sweeps.plan.fingerprint import digest

FILE_KEYS = ["path", "column", "count_column", "step"]
# Search range for the size. Bisection narrows it to a factor of 2 in 10 steps, and to one float in 53 more.
_SMALLEST_SIZE, _LARGEST_SIZE, _BISECTIONS = 1e-100, 1e100, 64


@dataclass(frozen=True)
class FilePoint:
    """The design, size and n that a file of parameters gives."""

    design: NamedOptions  # named for the parameters themselves, however the file spells or orders them
    size: float
    n: int


def file_point(
    space_at: Callable[[float], Space],
    path: Any,
    column: Any = None,
    count_column: Any = None,
    step: Any = None,
) -> FilePoint:
    """Read a file into a point. `space_at` gives the family's class at a size; the rest are the settings."""
    if not isinstance(path, str) or not path:
        raise SettingsError("design=file needs design.path, a CSV or Parquet file with a column of θ.")
    step = None if step is None else real("design.step", step)
    names = _column_name("design.column", column), _column_name("design.count_column", count_column)
    atoms, counts = read_parameters(Path(path).expanduser(), *names)
    if counts.sum() < 2:
        raise SettingsError(f"design.path: {path} must hold at least 2 parameters.")
    try:
        family = space_at(1.0).family
        if step is not None:
            atoms = _rounded(family, atoms, step)
        atoms = np.where(atoms == 0, 0.0, atoms)  # −0 would give the same parameters another digest
        mixture = pm.Mixture(family, atoms, counts).distinct
        if len(mixture.atoms) > MAX_ATOMS and not isinstance(family, pm.families.ScalarFamily):
            raise ValueError(f"{len(mixture.atoms):,} distinct values are past the limit of {MAX_ATOMS:,}")
        size = _smallest_size(space_at, mixture.atoms)
    except ValueError as error:
        raise SettingsError(f"design.path: {path}: {error}.") from error
    parameters = mixture.atoms.tolist(), mixture.counts.tolist()
    settings = {"contents": digest(parameters)} | ({} if step is None else {"step": step})
    return FilePoint(NamedOptions("file", settings, parameters), size, mixture.n)


def _column_name(setting: str, value: Any) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool | list | dict) or not str(value).strip():
        raise SettingsError(f"{setting} must be the name of one column, not {value!r}.")
    return str(value).strip()


def _rounded(family: pm.families.Family, atoms: Floats, step: float) -> Floats:
    """Round to multiples of `step` on the family's natural scale, where the noise's deviation is about 1."""
    if step <= 0 or not isinstance(family, pm.families.ScalarFamily):
        raise ValueError("design.step must be positive, and is for families such as Gaussian and Poisson")
    return family.from_natural(step * np.round(family.to_natural(family.check_atoms(atoms)) / step))


def _smallest_size(space_at: Callable[[float], Space], atoms: Floats) -> float:
    """The smallest size, to a grid's digits, whose class holds the atoms. Classes grow with their size."""

    def too_small(size: float) -> bool:
        try:
            return not space_at(size).contains(atoms)
        except ValueError:  # past the family's largest class
            return False

    low, high = _SMALLEST_SIZE, _LARGEST_SIZE
    if not too_small(low):
        raise ValueError("every θ is in the family's class of size 0, so there is nothing to measure")
    for _ in range(_BISECTIONS):
        middle = (low * high) ** 0.5 if high > 2 * low else (low + high) / 2
        if too_small(middle):
            low = middle
        else:
            high = middle
    size = real("size", high)
    if too_small(size):
        size = float(Context(prec=DIGITS, rounding=ROUND_CEILING).create_decimal(high))
    try:
        space_at(size)
        fits = not too_small(size)
    except ValueError:
        fits = False
    if not fits:
        raise ValueError(
            f"no class of this family holds these θ, of shape {atoms.shape}. Check family and its settings"
        )
    return size
