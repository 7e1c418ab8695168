"""Corollaries 1.6 and 1.8, against the proven brackets on the worst case V*."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from permmix._numerics.types import Floats
from sweeps.analysis.columns import numbers
from sweeps.experiments.paper.growth import Path, finding
from sweeps.experiments.paper.verdicts import Finding, select


class _ThreeRegimes(NamedTuple):
    """One part of Corollary 1.8."""

    name: str
    symbol: str  # of the size
    power: int  # the size is this power of the class's half-length on the natural scale, μ or √M
    ranges: tuple[str, str, str]
    rates: tuple[str, str, str]


_COROLLARY_1_8 = {
    "gaussian": _ThreeRegimes(
        "normal means", "μ", 1, ("μ ≤ 1", "1 < μ ≤ √(log n)", "beyond"), ("Θ(μ⁴)", "Θ(μ²)", "Θ(μ √(log n))")
    ),
    "poisson": _ThreeRegimes(
        "Poisson", "M", 2, ("M ≤ 1", "1 < M ≤ log n", "beyond"), ("Θ(M²)", "Θ(M)", "Θ(√(M log n))")
    ),
}


def all_n(tables: dict[str, pa.Table]) -> Iterator[Finding]:
    """Corollary 1.6: the growth of the worst case over all n, in each family."""

    def by_size(symbol: str, sweep: str, **settings: int) -> Path:
        return any_n_path(symbol, select(tables[sweep], n=tables[sweep]["n"][0], **settings))

    simplex = tables["categorical"]
    by_categories = select(simplex, size=numbers(simplex, "size").max()).sort_by("family_categories")
    claims = {
        "normal means": ("Θ(μ²)", [by_size("μ", "gaussian")]),
        "Poisson from 0": ("Θ(M)", [by_size("M", "poisson")]),
        "Poisson from 100": ("Θ((√M − √m)²)", [by_size("M − m", "poisson_range")]),
        "normal variance": ("Ω(M), O(M log M)", [by_size("M", "scale")]),
        "ball, d = 1": ("Θ(μ²)", [by_size("μ", "ball", family_dim=1)]),
        "ball, d = 2": ("Ω(μ²), O(μ² log μ)", [by_size("μ", "ball", family_dim=2)]),
        "ball, d = 3": ("Ω(μ³), O(μ³ log log μ)", [by_size("μ", "ball", family_dim=3)]),
        "categorical": (
            "Θ(m log(1/ε))",
            [
                by_size("log(1/ε)", "categorical", family_categories=4),
                any_n_path("m", by_categories, "family_categories"),
            ],
        ),
    }
    for name, (rate, paths) in claims.items():
        yield finding(f"Corollary 1.6: {name}", f"V* = {rate}", "V*", paths)


def any_n_path(symbol: str, table: pa.Table, variable: str = "size") -> Path:
    """The bracket over all n beside Corollary 1.6's rates, at the rows to which the corollary applies."""
    table = table.filter(numbers(table, "rate_from_below") > 0)
    columns = (variable, "any_n_lower", "any_n_upper", "rate_from_below", "rate_from_above")
    x, lower, upper, below, above = (numbers(table, column) for column in columns)
    return Path(symbol, x, lower, upper, below, above)


def finite_n(tables: dict[str, pa.Table]) -> Iterator[Finding]:
    """Corollary 1.8: the growth of the worst case at a given n, in each of the three regimes that it states.

    The size varies at the largest n. In the third regime, which alone depends on n, n varies too.
    """
    for sweep, part in _COROLLARY_1_8.items():
        table = select(tables[sweep])
        sizes, ns = numbers(table, "size"), numbers(table, "n")
        at_largest_n, second_elbow = ns == ns.max(initial=0), np.log(ns) ** (part.power / 2)
        small = np.flatnonzero(at_largest_n & (sizes <= 1))[::-1]
        middle = np.flatnonzero(at_largest_n & (sizes > 1) & (sizes <= second_elbow))
        large = np.flatnonzero(at_largest_n & (sizes > second_elbow))
        each_n = np.flatnonzero((sizes == sizes.max(initial=0)) & (sizes > second_elbow))
        regimes = (
            [_finite_n_path(f"1/{part.symbol}", 1 / sizes, table, small)],
            [_finite_n_path(part.symbol, sizes, table, middle)],
            [
                _finite_n_path(part.symbol, sizes, table, large),
                _finite_n_path("log n", np.log(ns), table, each_n),
            ],
        )
        for regime, rate, paths in zip(part.ranges, part.rates, regimes, strict=True):
            yield finding(f"Corollary 1.8: {part.name}, {regime}", f"V* = {rate}", "V*", paths)


def _finite_n_path(symbol: str, x: Floats, table: pa.Table, rows: np.ndarray) -> Path:
    lower, upper, rates = (
        numbers(table, name)[rows] for name in ("worst_lower", "worst_upper", "rate_finite")
    )
    return Path(symbol, x[rows], lower, upper, rates, rates)
