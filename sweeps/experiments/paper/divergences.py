"""Corollaries 1.6 and 1.8, against the proven brackets on the worst case V*."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sweeps.analysis.columns import numbers
from sweeps.experiments.paper.verdicts import (
    Finding,
    Path,
    between,
    format_range,
    format_slope,
    scaled_rate,
    select,
    upper_half,
    weakest,
)
from sweeps.experiments.summary import Panel, Series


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

    def by_size(sweep: str, **settings: int) -> Path:
        table = select(tables[sweep], n=tables[sweep]["n"][0], **settings)
        return Path("size", upper_half(table.filter(numbers(table, "rate_from_below") > 0)))

    simplex = tables["categorical"]
    by_categories = select(simplex, size=numbers(simplex, "size").max()).sort_by("family_categories")
    claims = {
        "normal means": ("Θ(μ²)", {"μ": by_size("gaussian")}),
        "Poisson from 0": ("Θ(M)", {"M": by_size("poisson")}),
        "Poisson from 100": ("Θ((√M − √m)²)", {"M − m": by_size("poisson_range")}),
        "normal variance": ("Ω(M), O(M log M)", {"M": by_size("scale")}),
        "ball, d = 1": ("Θ(μ²)", {"μ": by_size("ball", family_dim=1)}),
        "ball, d = 2": ("Ω(μ²), O(μ² log μ)", {"μ": by_size("ball", family_dim=2)}),
        "ball, d = 3": ("Ω(μ³), O(μ³ log log μ)", {"μ": by_size("ball", family_dim=3)}),
        "categorical": (
            "Θ(m log(1/ε))",
            {
                "log(1/ε)": by_size("categorical", family_categories=4),
                "m": Path("family_categories", upper_half(by_categories)),
            },
        ),
    }
    for name, (rate, paths) in claims.items():
        yield _finding("Corollary 1.6", name, rate, paths, "any_n", ("rate_from_below", "rate_from_above"))


def finite_n(tables: dict[str, pa.Table]) -> Iterator[Finding]:
    """Corollary 1.8: the growth of the worst case at a given n, in each of three regimes.

    Each regime is read a factor of 2 in μ or √M from its edges, but the middle one right up to its end.
    """
    for sweep, part in _COROLLARY_1_8.items():
        table = select(tables[sweep])
        half_lengths, ns = numbers(table, "size") ** (1 / part.power), numbers(table, "n")
        at_largest_n, second_elbow = ns == ns.max(initial=0), np.sqrt(np.log(ns))
        regimes = (
            half_lengths <= 0.5,
            (half_lengths >= 2) & (half_lengths <= second_elbow),
            half_lengths >= 2 * second_elbow,
        )
        paths = [{part.symbol: Path("size", table.filter(at_largest_n & rows))} for rows in regimes]
        # Only the third regime depends on n.
        paths[2]["n"] = Path("n", upper_half(table.filter(half_lengths == half_lengths.max(initial=0))))
        for sizes, rate, of_regime in zip(part.ranges, part.rates, paths, strict=True):
            name = f"{part.name}, {sizes}"
            yield _finding("Corollary 1.8", name, rate, of_regime, "worst", ("rate_finite", "rate_finite"))


def _finding(
    source: str, name: str, rate: str, paths: dict[str, Path], bracket: str, rate_columns: tuple[str, str]
) -> Finding:
    """Judge a bracket along each path, against a rate from below and a rate from above."""
    verdicts, texts, panels = [], [], []
    for symbol, path in paths.items():
        x = numbers(path.table, path.variable)
        lower, upper = numbers(path.table, f"{bracket}_lower"), numbers(path.table, f"{bracket}_upper")
        below, above = (numbers(path.table, column) for column in rate_columns)
        verdict, lower_slope, upper_slope = between(lower, upper, below, above)
        verdicts.append(verdict)
        texts.append(
            f"along {symbol}{format_range(x)}: "
            f"lower end {format_slope(lower_slope)}, upper end {format_slope(upper_slope)}"
        )
        series = [Series("lower end", x, lower), Series("upper end", x, upper)]
        series += [scaled_rate("rate", x, below, lower), scaled_rate("rate", x, above, upper)]
        panels.append(Panel(name, symbol, "V*", series))
    measurement = "Exponent against the rate, " + "; ".join(texts)
    return Finding(f"{source}: {name}", f"V* = {rate}", measurement, weakest(*verdicts), tuple(panels))
