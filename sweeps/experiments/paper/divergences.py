"""Corollaries 1.6 and 1.8, against the proven brackets on the worst case."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from sweeps.analysis.curves import numbers
from sweeps.experiments.paper.verdicts import Finding, between, guide, select, show, upper_half, weakest
from sweeps.experiments.summary import Panel, Series

Curves = dict[str, tuple[str, pa.Table]]  # by the symbol along which it runs: that column, and the rows


def all_n(tables: dict[str, pa.Table]) -> Iterator[Finding]:
    def by_size(sweep: str, **equal: int) -> tuple[str, pa.Table]:
        table = select(tables[sweep], n=tables[sweep]["n"][0], **equal)
        return "size", upper_half(table.filter(numbers(table, "rate_from_below") > 0))

    simplex = tables["categorical"]
    by_categories = select(simplex, size=numbers(simplex, "size").max()).sort_by("family_categories")
    cases: dict[str, tuple[str, Curves]] = {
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
                "m": ("family_categories", upper_half(by_categories)),
            },
        ),
    }
    for name, (rate, curves) in cases.items():
        yield _finding("Corollary 1.6", name, rate, curves, "any_n", "rate_from_below", "rate_from_above")


def finite_n(tables: dict[str, pa.Table]) -> Iterator[Finding]:
    """Each regime is read a factor of 2 in μ or √M from its edges, but the middle one right up to its end."""
    regimes = {
        "gaussian": ("normal means", "μ", 1, "μ ≤ 1", "Θ(μ⁴)", "1 < μ ≤ √(log n)", "Θ(μ²)", "Θ(μ √(log n))"),
        "poisson": ("Poisson", "M", 2, "M ≤ 1", "Θ(M²)", "1 < M ≤ log n", "Θ(M)", "Θ(√(M log n))"),
    }
    for sweep, (name, symbol, power, first, small, second, middle, large) in regimes.items():
        table = select(tables[sweep])
        mu, ns = numbers(table, "size") ** (1 / power), numbers(table, "n")
        last, edge = ns == ns.max(initial=0), np.sqrt(np.log(ns))
        cases: dict[str, tuple[str, Curves]] = {
            first: (small, {symbol: ("size", table.filter(last & (mu <= 0.5)))}),
            second: (middle, {symbol: ("size", table.filter(last & (mu >= 2) & (mu <= edge)))}),
            "beyond": (
                large,
                {
                    symbol: ("size", table.filter(last & (mu >= 2 * edge))),
                    "n": ("n", upper_half(table.filter(mu == mu.max(initial=0)))),
                },
            ),
        }
        for regime, (rate, curves) in cases.items():
            yield _finding("Corollary 1.8", f"{name}, {regime}", rate, curves, "worst", *["rate_finite"] * 2)


def _finding(source: str, case: str, rate: str, curves: Curves, bracket: str, *rates: str) -> Finding:
    verdicts, texts, panels = [], [], []
    for symbol, (column, table) in curves.items():
        x, lower, upper = (numbers(table, name) for name in (column, f"{bracket}_lower", f"{bracket}_upper"))
        below, above = (numbers(table, name) for name in rates)
        verdict, grows, limited = between(lower, upper, below, above)
        verdicts.append(verdict)
        span = f" from {x[0]:.3g} to {x[-1]:.3g}" if len(x) else ""
        texts.append(f"along {symbol}{span}: lower end {show(grows)}, upper end {show(limited)}")
        series = [Series("lower end", x, lower), Series("upper end", x, upper)]
        series += [guide("rate", x, below, lower), guide("rate", x, above, upper)]
        panels.append(Panel(case, symbol, "V", series))
    measurement = "Exponent against the rate, " + "; ".join(texts)
    return Finding(f"{source}: {case}", f"V = {rate}", measurement, weakest(*verdicts), tuple(panels))
