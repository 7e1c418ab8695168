"""What a measure is given: one (size, n), with its class, its mixture and its random numbers."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

import permmix as pm
from permmix.designs import DESIGNS, Design, Fixed
from sweeps.measures.families import find_family


@dataclass(frozen=True)
class NamedOptions:
    """One member of a group of settings, such as the design `uniform` with `atoms=64`."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    # A file's atoms and counts, which travel with it since workers share no disk. A setting is their digest.
    parameters: tuple[list[Any], list[int]] | None = None

    def as_dict(self) -> dict[str, Any]:
        """The name and the settings together, as they are typed."""
        return {"name": self.name, **self.settings}


@dataclass(frozen=True)
class Case:
    """The family, design and seed: with a size and an n, they decide a mixture."""

    family: NamedOptions
    design: NamedOptions
    seed: int

    def as_dict(self) -> dict[str, Any]:
        """The case as plain values, from which keys and random streams are derived."""
        return {"family": self.family.as_dict(), "design": self.design.as_dict(), "seed": self.seed}

    def space(self, size: float) -> Any:
        """The family's class of laws at a size."""
        return find_family(self.family.name)(size, **self.family.settings)


class Point:
    """What a measure is called with.

    Attributes
    ----------
    size : float
        The size of the class of laws.
    n : int
        The number of parameters.
    space, mixture, design, rng, class_rng
        Described below. Each is built when it is first used.
    """

    def __init__(self, case: Case, size: float, n: int, measure: str) -> None:
        self.size, self.n = size, n
        self._case, self._measure = case, measure

    @cached_property
    def space(self) -> Any:
        """The family's class of laws at this size."""
        return self._case.space(self.size)

    @cached_property
    def mixture(self) -> "pm.Mixture":
        """The design's n parameters in that class: the same for every measure."""
        return self.design(self.space, self.n, self._stream("design"))

    @cached_property
    def design(self) -> Design:
        """The rule that places the n parameters in the class."""
        chosen = self._case.design
        if chosen.parameters:
            return Fixed(*chosen.parameters)
        return DESIGNS[chosen.name](**chosen.settings)

    @cached_property
    def rng(self) -> np.random.Generator:
        """A generator seeded by the case, the point and the measure's name, and not by the order of work."""
        return self._stream(self._measure)

    @cached_property
    def class_rng(self) -> np.random.Generator:
        """Like `rng`, but the same for every design: for a measure of the whole class."""
        return self._stream(self._measure, with_design=False)

    def _stream(self, purpose: str, with_design: bool = True) -> np.random.Generator:
        case = self._case.as_dict()
        if not with_design:
            del case["design"]
        for key, value in case["family"].items():
            if isinstance(value, float) and value.is_integer():
                case["family"][key] = int(value)  # so that 1 and 1.0 draw the same numbers
        text = json.dumps([case, self.size, self.n, purpose], sort_keys=True)
        return np.random.default_rng(int.from_bytes(hashlib.sha256(text.encode()).digest()))
