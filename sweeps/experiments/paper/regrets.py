"""Theorems 1.9 and 1.11 against the regret gap, and Corollaries 1.10 and 1.12 against real estimators."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeps.analysis.curves import largest, numbers
from sweeps.analysis.total_regret import total_regrets
from sweeps.experiments.paper.verdicts import (
    Finding,
    Verdict,
    at_least,
    at_most,
    exponent,
    guide,
    select,
    show,
    upper_half,
    weakest,
)
from sweeps.experiments.summary import Panel, Series

# By family: the theorem, its corollary, and each case's design and rate.
CASES = {
    "gaussian": (
        "Theorem 1.9",
        "Corollary 1.10",
        {"bounded": "h⁴ ∧ h log^(3/2) n", "subgaussian": "log² n", "weak_lp": "n^(1/3) log^(5/3) n at p = 2"},
    ),
    "poisson": (
        "Theorem 1.11",
        "Corollary 1.12",
        {
            "bounded": "h³ ∧ (h log n)^(3/2)",
            "subexponential": "log³ n",
            "moment": "n^(3/5) log^(9/5) n at p = 2",
        },
    ),
}
_SMALL_H = 0.5


def transfer(tables: dict[str, pa.Table]) -> Iterator[Finding]:
    for family, (theorem, _, rates) in CASES.items():
        for number, (design, rate) in enumerate(rates.items(), start=1):
            if number == 1:
                curves = bounded_curves(tables, family)
            else:
                curves = {"n": ("n", upper_half(select(tables[f"{family}_tails"], design=design)))}
            verdicts, texts, panels = zip(
                *(_along(key, *curve) for key, curve in curves.items()), strict=True
            )
            ratios = np.concatenate(
                [numbers(t, "regret_gap") / numbers(t, "regret_rate") for _, t in curves.values()]
            )
            yield Finding(
                f"{theorem}, case {number}",
                f"gap = O({rate})",
                f"Largest gap found, at most {ratios.max(initial=0):.2g} times the rate. "
                f"Exponent against the rate, {'; '.join(texts)}",
                weakest(*verdicts),
                tuple(
                    Panel(f"{theorem}, case {number}", key, "gap", own)
                    for key, own in zip(curves, panels, strict=True)
                ),
            )


def bounded_curves(tables: dict[str, pa.Table], family: str) -> dict[str, tuple[str, pa.Table]]:
    """The largest gap over the designs: along small h, along large h, and along n."""
    small, large, each = (select(tables[f"{family}_{part}"]) for part in ("small_h", "large_h", "each_n"))
    return {
        "small h": ("size", largest(small.filter(numbers(small, "size") <= _SMALL_H), "regret_gap", "size")),
        "large h": ("size", largest(large, "regret_gap", "size")),
        "n": ("n", largest(each, "regret_gap", "n")),
    }


def _along(key: str, column: str, table: pa.Table) -> tuple[Verdict, str, list[Series]]:
    x, gaps, errors, rates = (
        numbers(table, name) for name in (column, "regret_gap", "regret_gap_error", "regret_rate")
    )
    slope = exponent(rates, gaps, errors)
    # Against a rate that falls to 0 with h, a gap stays bounded by falling faster.
    verdict = (at_least if key == "small h" else at_most)(slope, 1, "the gap")
    span = f" from {x[0]:.3g} to {x[-1]:.3g}" if len(x) else ""
    return (
        verdict,
        f"{key}{span}: {show(slope)}",
        [Series("largest gap", x, gaps, errors), guide("rate", x, rates, gaps)],
    )


def equivalence(tables: dict[str, pa.Table]) -> Iterator[Finding]:
    """The ratio of the two total regrets, for the NPMLE, whose own is small throughout each set."""
    for family, (_, corollary, rates) in CASES.items():
        table = select(tables[f"{family}_regrets"])
        totals = total_regrets(table)
        totals = totals.filter(pc.equal(totals["estimator"], "npmle"))
        for number, design in enumerate(rates, start=1):
            conditions = select(table, design=design)["tail_condition"] if len(totals) else []
            own = totals.filter(
                np.isin(totals["tail_condition"].to_pylist(), [one.as_py() for one in conditions])
            )
            ns, pi, separable = (numbers(own, name) for name in ("n", "vs_pi", "vs_separable"))
            errors = [numbers(own, f"{name}_error") for name in ("vs_pi", "vs_separable")]
            # In cases 1 and 2 the ratio is not to grow even like log n; in case 3, not like a power of n.
            scale, symbol = (np.log(ns), "log n") if number < 3 else (ns, "n")
            ratios = np.where(separable > 0, pi, np.nan) / separable
            # Both regrets come from the same draws, so their ratio errs only in its excess over 1.
            slope = exponent(
                scale, ratios, np.abs(ratios - 1) * np.hypot(errors[0] / pi, errors[1] / separable)
            )
            span = f"{np.fmin.reduce(ratios):.2f} to {np.fmax.reduce(ratios):.2f}" if len(ns) else "unknown"
            yield Finding(
                f"{corollary}, case {number}",
                f"TotReg(PI) / TotReg(separable) is {'bounded' if number < 3 else 'polylogarithmic in n'}",
                f"For the NPMLE the ratio is {span}; its exponent against {symbol} is {show(slope)}",
                at_most(slope, 0, "the ratio"),
                (
                    Panel(
                        f"{corollary}, case {number}",
                        "n",
                        "largest regret found",
                        [
                            Series("against PI", ns, pi, errors[0]),
                            Series("against separable", ns, separable, errors[1]),
                        ],
                    ),
                ),
            )
