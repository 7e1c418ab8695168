"""A table's worst-case bracket, laid out over (n, size)."""

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from permmix.results import Floats
from sweeps.point import SPACES
from sweeps.table import SETTINGS_KEY


@dataclass(frozen=True)
class Surface:
    """`lower` and `upper` have a row for each n, and NaN where there is no value."""

    family: dict[str, object]
    sizes: Floats
    ns: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, table: pa.Table) -> "Surface | None":
        """None if the table has no bracket to show."""
        settings = json.loads(table.schema.metadata[SETTINGS_KEY])
        if "bounds" not in settings["measures"] or "worst_lower" not in table.column_names:
            return None
        sizes, columns = np.unique(table["size"].to_numpy(), return_inverse=True)
        ns, rows = np.unique(table["n"].to_numpy(), return_inverse=True)
        ends = np.full((2, len(ns), len(sizes)), np.nan)
        ends[:, rows, columns] = table["worst_lower"].to_numpy(), table["worst_upper"].to_numpy()
        if not (ends[0] > 0).any():
            return None
        return cls(settings["family"], sizes, ns.astype(float), ends[0], ends[1])

    def boundaries(self, ns: Floats) -> Floats:
        """The paper's two elbows, as a row of sizes each. They are rates, known only up to constants."""
        from permmix.bounds.rates import phase_boundaries

        settings = dict(self.family)
        space = SPACES[str(settings.pop("name"))](float(self.sizes[-1]), **settings)
        return np.array([phase_boundaries(space, int(n)) for n in ns.tolist()]).T
