"""The paper's two elbows, for drawing beside the measured ones. Nothing that is measured depends on them."""

import numpy as np

from permmix._numerics.types import Floats
from permmix.bounds.rates import phase_boundaries
from sweeps.analysis.groups import Group
from sweeps.measures.families import SPACES
from sweeps.plot._labels import symbols


def predicted_elbows(group: Group, ns: Floats) -> Floats | None:
    """A row of true sizes for each elbow, up to constants. None if the paper has none for the family."""
    if not symbols(group).second_elbow:
        return None
    space = SPACES[group.settings["family"]](1.0)
    return np.array([phase_boundaries(space, int(n)) for n in ns.tolist()]).T
