"""Theorems 1.9 and 1.11 against the regret gap, and Corollaries 1.10 and 1.12 against real estimators."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from permmix._numerics.types import Floats
from sweeps.analysis.columns import numbers
from sweeps.analysis.total_regret import total_regrets
from sweeps.experiments.paper.growth import Path, describe, finding, judge
from sweeps.experiments.paper.verdicts import CONSISTENT, Finding, Verdict, select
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


def regret_gaps(tables: dict[str, pa.Table]) -> Iterator[Finding]:
    """Whether the largest gap grows no faster than each case's rate."""
    for family, statements in STATEMENTS.items():
        for case, (design, rate) in enumerate(statements.rates.items(), start=1):
            if case == 1:
                paths = bounded_paths(tables, family)
            else:
                rows = select(tables[f"{family}_tails"], design=design)
                paths = [_design_path(rows, polylogarithmic=case == 2)]
            found = finding(f"{statements.theorem}, case {case}", f"gap = O({rate})", "gap", paths)
            ratios = [path.lower / path.above for path in paths if path.above is not None]
            ratio = np.fmax.reduce(np.concatenate(ratios), initial=0.0)
            measurement = f"The gaps found are at most {ratio:#.2g} times the rate. {found.measurement}"
            verdict = found.verdict
            if verdict.word == CONSISTENT and case > 1:
                verdict = Verdict(
                    CONSISTENT, f"{verdict.reason}, since another design could have a larger gap"
                )
            yield replace(found, measurement=measurement, verdict=verdict)


def bounded_paths(tables: dict[str, pa.Table], family: str) -> list[Path]:
    """The bracket on case 1's largest gap, beside its rate: as h falls, as h grows, and as n grows."""
    small, large, each = (select(tables[f"{family}_{part}"]) for part in ("small_h", "large_h", "each_n"))
    small = small.sort_by([("size", "descending")])
    return [
        _worst_path("1/h", 1 / numbers(small, "size"), small),
        _worst_path("h", numbers(large, "size"), large),
        _worst_path("log n", np.log(numbers(each, "n")), each),
    ]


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


def _worst_path(symbol: str, x: Floats, table: pa.Table) -> Path:
    gaps, errors, upper, rates = (
        numbers(table, f"worst_regret_{name}") for name in ("gap", "gap_error", "gap_upper", "rate")
    )
    return Path(symbol, x, gaps, upper, above=rates, errors=errors)


def _design_path(table: pa.Table, polylogarithmic: bool) -> Path:
    """One design's gap as n grows. It is only a lower end for the largest gap."""
    ns, gaps, errors, rates = (
        numbers(table, name) for name in ("n", "regret_gap", "regret_gap_error", "regret_rate")
    )
    symbol, x = ("log n", np.log(ns)) if polylogarithmic else ("n", ns)
    return Path(symbol, x, gaps, None, above=rates, errors=errors)


def _ratio_finding(claim: str, totals: pa.Table, bounded: bool) -> Finding:
    """A `bounded` ratio is not to grow with log n. Any other is not to grow like a power of n.

    The corollaries concern the best estimator at its worst parameters. One estimator on a few designs can
    cast doubt on them, but gives no upper end.
    """
    ns, pi, separable = (numbers(totals, name) for name in ("n", "vs_pi", "vs_separable"))
    pi_error, separable_error = numbers(totals, "vs_pi_error"), numbers(totals, "vs_separable_error")
    ratios = np.where(separable > 0, pi, np.nan) / separable
    # Both regrets come from the same draws, so their ratio errs only in its excess over 1.
    errors = np.abs(ratios - 1) * np.hypot(pi_error / pi, separable_error / separable)
    scale, symbol = (np.log(ns), "log n") if bounded else (ns, "n")
    path = Path(symbol, scale, ratios, None, above=np.ones(len(ns)), errors=errors, log_rivals=bounded)
    verdict = judge(path)
    if verdict.word == CONSISTENT:
        verdict = Verdict(CONSISTENT, f"{verdict.reason}, since this is one estimator on a few designs")
    span = f"{np.fmin.reduce(ratios):.2f} to {np.fmax.reduce(ratios):.2f}" if len(ns) else "unknown"
    series = [
        Series("against PI", ns, pi, pi_error),
        Series("against separable", ns, separable, separable_error),
    ]
    return Finding(
        claim,
        f"TotReg(PI) / TotReg(separable) is {'bounded' if bounded else 'polylogarithmic in n'}",
        f"For the NPMLE the ratio is {span}. Its exponent against {describe(path)}",
        verdict,
        (Panel(claim, "n", "largest regret found", series),),
    )
