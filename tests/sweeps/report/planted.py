"""Tables with planted elbows, at sizes and slopes that are not the paper's."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class Planted:
    """The slope turns from `slopes[0]` to `slopes[1]` around `first`, and to `slopes[2]` at a corner."""

    first: float = 7.0
    slopes: tuple = (5.0, 3.0, 0.7)
    scale: float = 40.0
    exponent: float = 0.8
    sharpness: float = 2.0

    def any_n(self, sizes):
        turn = (self.slopes[1] - self.slopes[0]) / self.sharpness
        ratio = sizes / self.first
        return 1e-9 * ratio ** self.slopes[0] * (1 + ratio**self.sharpness) ** turn

    def corner(self, ns):
        return self.scale * np.log(ns) ** self.exponent

    def lower(self, sizes, ns):
        return self.any_n(sizes) * np.minimum(1, self.corner(ns) / sizes) ** (self.slopes[1] - self.slopes[2])

    def second(self, n):
        return self.corner(n) * math.pow(0.9, 1 / (self.slopes[2] - self.slopes[1]))

    def points(self, sizes, ns, **settings):
        sizes, ns = np.asarray(sizes, float), np.asarray(ns, np.int64)
        lower = self.lower(sizes, ns)
        atoms = 2 + np.floor(sizes / self.corner(ns)).clip(max=9).astype(int)
        settings = {"family": "planted", "design": "uniform", "seed": 0} | settings
        return pa.table(
            {name: pa.repeat(value, len(sizes)) for name, value in settings.items()}
            | {"size": sizes, "n": ns, "status": pa.repeat("ok", len(sizes))}
            | {"failure": pa.nulls(len(sizes), pa.string()), "worst_lower": lower, "worst_upper": 3 * lower}
            | {"any_n_lower": self.any_n(sizes), "witness_counts": [[1] * k for k in atoms]}
        )

    def grid(self, sizes=None, ns=(10, 10**3, 10**6, 10**9, 10**12), **settings):
        sizes = np.geomspace(0.1, 1e4, 46) if sizes is None else sizes
        return self.points(np.repeat(sizes, len(ns)), np.tile(ns, len(sizes)), **settings)

    def scaled(self, cs, ns=(10, 10**3, 10**6, 10**9)):
        """A sweep whose sizes are c (log n)^exponent, so that the corner lies at one c."""
        cs, ns = np.repeat(cs, len(ns)), np.tile(ns, len(cs))
        table = self.points(cs * np.log(ns) ** self.exponent, ns)
        return table.add_column(table.column_names.index("n"), "scaled_size", [cs])

    @staticmethod
    def fail(table, where, message="bounds: no"):
        """As a sweep records a failure at these rows."""
        measured = table.column_names[table.column_names.index("failure") + 1 :]
        columns = {name: pc.if_else(where, None, table[name]) for name in measured}
        columns |= {"status": np.where(where, "failed", "ok"), "failure": pc.if_else(where, message, None)}
        return pa.table({name: columns.get(name, table[name]) for name in table.column_names})
