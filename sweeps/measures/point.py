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
        return {"name": self.name, **self.settings}


@dataclass(frozen=True)
class Case:
    """What all the points of a grid have in common."""

    family: NamedOptions
    design: NamedOptions
    seed: int

    def as_dict(self) -> dict[str, Any]:
        return {"family": self.family.as_dict(), "design": self.design.as_dict(), "seed": self.seed}

    def space(self, size: float) -> Any:
        return find_family(self.family.name)(size, **self.family.settings)


class Point:
    """One point as one measure sees it. Each attribute is built when first used."""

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
        chosen = self._case.design
        return Fixed(*chosen.parameters) if chosen.parameters else DESIGNS[chosen.name](**chosen.settings)

    @cached_property
    def rng(self) -> np.random.Generator:
        """Seeded by the point and the measure's name, never by the order of work."""
        return self._stream(self._measure)

    def _stream(self, purpose: str) -> np.random.Generator:
        case = self._case.as_dict()
        case["family"] = {  # A setting draws the same numbers whether it is typed 1 or 1.0.
            key: int(x) if isinstance(x, float) and x.is_integer() else x for key, x in case["family"].items()
        }
        text = json.dumps([case, self.size, self.n, purpose], sort_keys=True)
        return np.random.default_rng(int.from_bytes(hashlib.sha256(text.encode()).digest()))
