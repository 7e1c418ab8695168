"""Numerical evidence on what the paper leaves open."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from sweeps.analysis.curves import cases, largest, numbers
from sweeps.experiments.paper.regrets import CASES, bounded_curves
from sweeps.experiments.paper.verdicts import (
    NOT_SUPPORTED,
    OUT_OF_REACH,
    SUPPORTED,
    Finding,
    Verdict,
    at_least,
    at_most,
    exponent,
    guide,
    select,
    show,
    weakest,
)
from sweeps.experiments.summary import Panel, Series

_SPECTRA = ("gaussian_spectra", "poisson_spectra", "categorical_spectra")


def open_questions(tables: dict[str, pa.Table]) -> Iterator[Finding]:
    exact = [select(tables[name]) for name in _SPECTRA]
    # The saddle point assumes the limit, so only values found without it count.
    exact = [select(table, log1p_chi2_kind="exact") for table in exact if len(table)]
    yield limit(exact)
    yield conjecture(exact)
    yield variance(select(tables["scale"]))
    for family in CASES:
        yield sharpness(family, tables)


def limit(tables: list[pa.Table]) -> Finding:
    """Each uniform design at multiples of its number of atoms is Lemma 2.6's A ⊗ J/m."""
    slopes, finals, series = [], [], []
    for group in (group for table in tables for group in cases(select(table, design="uniform"))):
        for size in group.table["size"].unique():
            curve = select(group.table, size=size)
            ns, values, limits = (numbers(curve, name) for name in ("n", "log1p_chi2", "limiting_log1p_chi2"))
            apart = np.abs(values - limits)
            # Where the difference stands well clear of rounding, and the weakest cut is crossed at all.
            clear = (ns % group.settings["design_atoms"] == 0) & (
                apart > 100 * numbers(curve, "log1p_chi2_error")
            )
            crossed = ns * np.exp([gaps[0] for gaps in curve["log_gaps"].to_pylist()]) >= 10
            if len(last := np.flatnonzero(clear & crossed)[-4:]) == 4 and ns[last[-1]] >= 1000 * ns[last[0]]:
                slopes.append(exponent(ns[last], apart[last]).value)
                finals.append((apart / limits)[last[-1]])
                series.append(Series("", ns[clear], (apart / limits)[clear]))
    prediction = "V tends to Lemma 2.6's product"
    if not slopes:
        return Finding("Remark 2.7", prediction, "None", Verdict(OUT_OF_REACH, "no exact values at large n"))
    # A difference that tended to anything but 0 would level off.
    levelling = sum(slope > -0.5 for slope in slopes)
    verdict = (
        Verdict(NOT_SUPPORTED, f"in {levelling} the difference levels off")
        if levelling
        else Verdict(SUPPORTED)
    )
    measurement = (
        f"For {len(slopes)} mixtures the difference falls like n to the power {np.median(slopes):.2f} (from "
        f"{min(slopes):.2f} to {max(slopes):.2f}), and ends within {max(finals):.1g} of the limit, "
        "relatively"
    )
    series.append(Series("1/n", series[0].x, 1 / series[0].x, guide=True))
    return Finding(
        "Remark 2.7",
        prediction,
        measurement,
        verdict,
        (Panel("Remark 2.7", "n", "|V − limit| / limit", series),),
    )


def conjecture(tables: list[pa.Table]) -> Finding:
    claim, prediction = "Section 4's conjecture", "χ² ≤ C (Π 1/(1 − λ) − 1 − Σ λ) for some C"
    found = []
    for table in tables:
        values, errors = numbers(table, "log1p_chi2"), numbers(table, "log1p_chi2_error")
        table = table.filter(values > 1e4 * errors)  # so that each constant has four digits
        values = numbers(table, "log1p_chi2")
        constants = -np.expm1(-values) * np.exp(values - numbers(table, "log_conjectured_scale"))
        found.append(table.select(["family", "size", "n"]).append_column("constant", [constants]))
    if not sum(map(len, found)):
        return Finding(claim, prediction, "None", Verdict(OUT_OF_REACH, "no exact values"))
    table = pa.concat_tables(found)
    by_n = largest(table, "constant", "n")
    ns, constants = numbers(by_n, "n"), numbers(by_n, "constant")
    top, slope = by_n.to_pylist()[int(constants.argmax())], exponent(np.log(ns), constants)
    measurement = (
        f"The largest C in {len(table):,} mixtures is {top['constant']:.4f} ({top['family']}, size "
        f"{top['size']:.3g}, n = {top['n']}), and {constants[-1]:.4f} at the largest n; its exponent "
        f"against log n is {show(slope)}"
    )
    panel = Panel(claim, "n", "largest C", [Series("largest C", ns, constants)])
    return Finding(claim, prediction, measurement, at_most(slope, 0, "the constant"), (panel,))


def variance(table: pa.Table) -> Finding:
    table = table.filter(numbers(table, "size") >= 8)
    sizes = numbers(table, "size")
    lower, upper = (numbers(table, f"any_n_{end}") / sizes for end in ("lower", "upper"))
    slopes = [exponent(np.log(sizes), end) for end in (lower, upper)]
    verdict = at_most(slopes[0], 0, "the best witness")
    if verdict.word == SUPPORTED and at_most(slopes[1], 0, "").word != SUPPORTED:
        verdict = Verdict(
            OUT_OF_REACH, "the best witness grows like M, but the proven bound leaves room for more"
        )
    measurement = f"Exponent of V/M against log M: lower end {show(slopes[0])}, upper end {show(slopes[1])}"
    if len(sizes):
        measurement += f"; at M = {sizes[-1]:g} it lies from {lower[-1]:.2f} to {upper[-1]:.1f}"
    series = [Series("lower end", sizes, lower), Series("upper end", sizes, upper)]
    panel = Panel("Normal variance", "M", "V / M", [*series, guide("log M", sizes, np.log(sizes), upper)])
    return Finding("Normal variance", "V grows like M, not M log M", measurement, verdict, (panel,))


def sharpness(family: str, tables: dict[str, pa.Table]) -> Finding:
    """Whether the designs tried reach case 1's rate. If they fall short, others still might."""
    theorem, _, rates = CASES[family]
    verdicts, texts = [], []
    curves = bounded_curves(tables, family)
    for key, (column, curve) in curves.items():
        x, gaps, errors = (numbers(curve, name) for name in (column, "regret_gap", "regret_gap_error"))
        scale, symbol = (np.log(x), "log n") if column == "n" else (x, key)
        own, predicted = exponent(scale, gaps, errors), exponent(scale, numbers(curve, "regret_rate"))
        texts.append(f"{symbol}: {show(own)} (rate {predicted.value:.2f})")
        slope = exponent(numbers(curve, "regret_rate"), gaps, errors)
        verdict = (at_most if key == "small h" else at_least)(slope, 1, f"the gap along {key}")
        verdicts.append(verdict)
    small = largest(select(tables[f"{family}_small_h"]), "regret_gap", "size")
    h, gaps, errors, rate = (
        np.concatenate([numbers(part, name) for part in (small, curves["large h"][1])])
        for name in ("size", "regret_gap", "regret_gap_error", "regret_rate")
    )
    along_h = [Series("largest gap", h, gaps, errors), Series("rate", h, rate, guide=True)]
    ns, gaps, errors = (numbers(curves["n"][1], name) for name in ("n", "regret_gap", "regret_gap_error"))
    along_n = [Series("largest gap", ns, gaps, errors), guide("√(log n)", ns, np.log(ns) ** 0.5, gaps)]
    claim = f"Largest gap found, beside {theorem}"
    return Finding(
        claim,
        f"The designs tried reach {rates['bounded']}",
        f"Exponents of the largest gap found against {'; '.join(texts)}",
        weakest(*verdicts),
        (Panel(theorem, "h", "gap", along_h), Panel(theorem, "n", "gap", along_n)),
    )
