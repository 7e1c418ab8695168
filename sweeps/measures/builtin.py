"""The built-in measures, by name. To add one, write its file in this folder and list it in `BUILT_IN`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sweeps.measures.bounds import bounds
from sweeps.measures.distances import distances
from sweeps.measures.estimators import estimators
from sweeps.measures.regret import regret
from sweeps.measures.spectrum import spectrum
from sweeps.measures.worst_regret import worst_regret


@dataclass(frozen=True)
class Measure:
    """A function of one point. A built-in one also takes the settings under its name as keywords."""

    function: Callable[..., dict[str, Any]]
    # What it reads besides size and n. Sweeps that agree on these share its results.
    inputs: tuple[str, ...] = ("family", "design", "seed")
    # Whether points of one size share work, and so belong in one batch.
    shares_size: bool = False


BUILT_IN = {
    "spectrum": Measure(spectrum),
    "bounds": Measure(bounds, inputs=("family",), shares_size=True),
    "distances": Measure(distances),
    "regret": Measure(regret),
    "worst_regret": Measure(worst_regret, inputs=("family", "seed"), shares_size=True),
    "estimators": Measure(estimators),
}
