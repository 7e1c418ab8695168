"""Theorems 1.9 and 1.11 against the regret gap, and Corollaries 1.10 and 1.12 against real estimators."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from permmix._numerics.types import Floats
from sweeps.analysis.columns import numbers
from sweeps.analysis.curves import largest
from sweeps.analysis.total_regret import total_regrets
from sweeps.experiments.paper.verdicts import (
    Finding,
    Path,
    at_least,
    at_most,
    exponent,
    format_range,
    format_slope,
    scaled_rate,
    select,
    upper_half,
    weakest,
)
from sweeps.experiments.summary import Panel, Series


class Statements(NamedTuple):
    """What the paper states for one family."""

    theorem: str
    corollary: str
    rates: dict[str, str]  # for cases 1 to 3, by the design that stands for the case


STATEMENTS = {
    "gaussian": Statements(
        "Theorem 1.9",
        "Corollary 1.10",
        {"bounded": "h⁴ ∧ h log^(3/2) n", "subgaussian": "log² n", "weak_lp": "n^(1/3) log^(5/3) n at p = 2"},
    ),
    "poisson": Statements(
        "Theorem 1.11",
        "Corollary 1.12",
        {
            "bounded": "h³ ∧ (h log n)^(3/2)",
            "subexponential": "log³ n",
            "moment": "n^(3/5) log^(9/5) n at p = 2",
        },
    ),
}
_SMALL_H = 0.5  # heuristic: a factor of 2 below h = 1, near which the rate changes its form


def regret_gaps(tables: dict[str, pa.Table]) -> Iterator[Finding]:
    """Whether the largest gap found grows no faster than each case's rate."""
    for family, statements in STATEMENTS.items():
        for case, (design, rate) in enumerate(statements.rates.items(), start=1):
            if case == 1:
                paths = bounded_paths(tables, family)
            else:
                paths = {"n": Path("n", upper_half(select(tables[f"{family}_tails"], design=design)))}
            yield _gap_finding(f"{statements.theorem}, case {case}", rate, paths)


def bounded_paths(tables: dict[str, pa.Table], family: str) -> dict[str, Path]:
    """The largest gap over the designs of case 1: along small h, along large h, and along n."""
    small, large, each = (select(tables[f"{family}_{part}"]) for part in ("small_h", "large_h", "each_n"))
    small = small.filter(numbers(small, "size") <= _SMALL_H)
    return {
        "small h": Path("size", largest(small, "regret_gap", "size")),
        "large h": Path("size", largest(large, "regret_gap", "size")),
        "n": Path("n", largest(each, "regret_gap", "n")),
    }


def gap_columns(path: Path) -> tuple[Floats, Floats, Floats, Floats]:
    """A path's variable, the gap, its error and the paper's rate."""
    x, gaps, errors, rates = (
        numbers(path.table, name) for name in (path.variable, "regret_gap", "regret_gap_error", "regret_rate")
    )
    return x, gaps, errors, rates


def regret_ratios(tables: dict[str, pa.Table]) -> Iterator[Finding]:
    """The ratio of the two total regrets, for the NPMLE, whose own regret is small throughout each set."""
    for family, statements in STATEMENTS.items():
        table = select(tables[f"{family}_regrets"])
        totals = total_regrets(table)
        totals = totals.filter(pc.equal(totals["estimator"], "npmle"))
        for case, design in enumerate(statements.rates, start=1):
            conditions = select(table, design=design)["tail_condition"].to_pylist() if len(totals) else []
            of_case = totals.filter(np.isin(totals["tail_condition"].to_pylist(), conditions))
            yield _ratio_finding(f"{statements.corollary}, case {case}", of_case, bounded=case < 3)


def _gap_finding(claim: str, rate: str, paths: dict[str, Path]) -> Finding:
    verdicts, texts, panels, largest_ratio = [], [], [], 0.0
    for name, path in paths.items():
        x, gaps, errors, rates = gap_columns(path)
        slope = exponent(rates, gaps, errors)
        # Against a rate that falls to 0 with h, a gap stays bounded by falling faster.
        judge = at_least if name == "small h" else at_most
        verdicts.append(judge(slope, 1, "the gap"))
        texts.append(f"{name}{format_range(x)}: {format_slope(slope)}")
        series = [Series("largest gap", x, gaps, errors), scaled_rate("rate", x, rates, gaps)]
        panels.append(Panel(claim, name, "gap", series))
        largest_ratio = (gaps / rates).max(initial=largest_ratio)
    measurement = (
        f"Largest gap found, at most {largest_ratio:.2g} times the rate. "
        f"Exponent against the rate, {'; '.join(texts)}"
    )
    return Finding(claim, f"gap = O({rate})", measurement, weakest(*verdicts), tuple(panels))


def _ratio_finding(claim: str, totals: pa.Table, bounded: bool) -> Finding:
    """A `bounded` ratio is not to grow even like log n. Any other is not to grow like a power of n."""
    ns, pi, separable = (numbers(totals, name) for name in ("n", "vs_pi", "vs_separable"))
    pi_error, separable_error = numbers(totals, "vs_pi_error"), numbers(totals, "vs_separable_error")
    ratios = np.where(separable > 0, pi, np.nan) / separable
    # Both regrets come from the same draws, so their ratio errs only in its excess over 1.
    errors = np.abs(ratios - 1) * np.hypot(pi_error / pi, separable_error / separable)
    scale, symbol = (np.log(ns), "log n") if bounded else (ns, "n")
    slope = exponent(scale, ratios, errors)
    span = f"{np.fmin.reduce(ratios):.2f} to {np.fmax.reduce(ratios):.2f}" if len(ns) else "unknown"
    series = [
        Series("against PI", ns, pi, pi_error),
        Series("against separable", ns, separable, separable_error),
    ]
    return Finding(
        claim,
        f"TotReg(PI) / TotReg(separable) is {'bounded' if bounded else 'polylogarithmic in n'}",
        f"For the NPMLE the ratio is {span}; its exponent against {symbol} is {format_slope(slope)}",
        at_most(slope, 0, "the ratio"),
        (Panel(claim, "n", "largest regret found", series),),
    )
