"""Numerical evidence on what the paper leaves open."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from permmix._numerics.types import Floats
from sweeps.analysis.columns import list_entries, numbers
from sweeps.analysis.curves import largest
from sweeps.analysis.groups import by_variant
from sweeps.experiments.paper.regrets import STATEMENTS, bounded_paths, gap_columns
from sweeps.experiments.paper.verdicts import (
    NOT_SUPPORTED,
    OUT_OF_REACH,
    SUPPORTED,
    Finding,
    Path,
    Verdict,
    at_least,
    at_most,
    exponent,
    format_slope,
    scaled_rate,
    select,
    weakest,
)
from sweeps.experiments.summary import Panel, Series

_SPECTRA = ("gaussian_spectra", "poisson_spectra", "categorical_spectra")
# Heuristics that choose the points behind a verdict. Changing one changes docs/findings.md, and no bound.
_MIN_DIFFERENCE_IN_ERRORS = 100  # a smaller difference from the limit could be rounding
_MIN_N_TIMES_GAP = 10  # convergence sets in once n (1 − λ₂) is well above 1
_TAIL_POINTS, _MIN_TAIL_SPAN = 4, 1000  # the fit takes the last points, which must span this factor in n
_LEVELLING_SLOPE = -0.5  # midway between falling like 1/n and not falling
_MIN_VALUE_IN_ERRORS = 1e4  # so that each constant has four digits
_MIN_LOG_SCALE = 8  # the M from which the normal variance family's growth is read


def open_questions(tables: dict[str, pa.Table]) -> Iterator[Finding]:
    succeeded = [select(tables[name]) for name in _SPECTRA]
    # The saddle point assumes the limit, so only values found without it count.
    exact = [select(table, log1p_chi2_kind="exact") for table in succeeded if len(table)]
    yield limit(exact)
    yield conjecture(exact)
    yield variance(select(tables["scale"]))
    for family in STATEMENTS:
        yield sharpness(family, tables)


def limit(tables: list[pa.Table]) -> Finding:
    """Remark 2.7: whether V tends to Lemma 2.6's product as n grows."""
    claim, prediction = "Remark 2.7", "V tends to Lemma 2.6's product"
    slopes, last_differences, series = [], [], []
    for ns, differences, converging in _differences_from_limit(tables):
        tail = np.flatnonzero(converging)[-_TAIL_POINTS:]
        if len(tail) == _TAIL_POINTS and ns[tail[-1]] >= _MIN_TAIL_SPAN * ns[tail[0]]:
            slopes.append(exponent(ns[tail], differences[tail]).value)
            last_differences.append(differences[tail[-1]])
            series.append(Series("", ns, differences))
    if not slopes:
        return Finding(claim, prediction, "None", Verdict(OUT_OF_REACH, "no exact values at large n"))
    verdict = Verdict(SUPPORTED)
    # A difference that tended to anything but 0 would level off.
    if levelling := sum(slope > _LEVELLING_SLOPE for slope in slopes):
        verdict = Verdict(NOT_SUPPORTED, f"in {levelling} the difference levels off")
    measurement = (
        f"For {len(slopes)} mixtures the difference falls like n to the power {np.median(slopes):.2f} (from "
        f"{min(slopes):.2f} to {max(slopes):.2f}), and ends within {max(last_differences):.1g} of the limit, "
        "relatively"
    )
    series.append(Series("1/n", series[0].x, 1 / series[0].x, is_prediction=True))
    panel = Panel(claim, "n", "|V − limit| / limit", series)
    return Finding(claim, prediction, measurement, verdict, (panel,))


def conjecture(tables: list[pa.Table]) -> Finding:
    """Section 4: whether the smallest constant that the conjectured bound needs stays bounded in n."""
    claim, prediction = "Section 4's conjecture", "χ² ≤ K (Π 1/(1 − λ) − 1 − Σ λ) for some K"
    parts = [_conjectured_constants(table) for table in tables]
    if not sum(map(len, parts)):
        return Finding(claim, prediction, "None", Verdict(OUT_OF_REACH, "no exact values"))
    table = pa.concat_tables(parts)
    by_n = largest(table, "constant", "n")
    ns, constants = numbers(by_n, "n"), numbers(by_n, "constant")
    top, slope = by_n.to_pylist()[int(constants.argmax())], exponent(np.log(ns), constants)
    measurement = (
        f"The largest K in {len(table):,} mixtures is {top['constant']:.4f} ({top['family']}, size "
        f"{top['size']:.3g}, n = {top['n']}), and {constants[-1]:.4f} at the largest n; its exponent "
        f"against log n is {format_slope(slope)}"
    )
    panel = Panel(claim, "n", "largest K", [Series("largest K", ns, constants)])
    return Finding(claim, prediction, measurement, at_most(slope, 0, "the constant"), (panel,))


def variance(table: pa.Table) -> Finding:
    """Whether the normal variance family's worst case grows like M or like M log M."""
    table = table.filter(numbers(table, "size") >= _MIN_LOG_SCALE)
    sizes = numbers(table, "size")
    lower, upper = numbers(table, "any_n_lower") / sizes, numbers(table, "any_n_upper") / sizes
    lower_slope, upper_slope = exponent(np.log(sizes), lower), exponent(np.log(sizes), upper)
    verdict = at_most(lower_slope, 0, "the best witness")
    if verdict.word == SUPPORTED and at_most(upper_slope, 0, "the upper end").word != SUPPORTED:
        verdict = Verdict(
            OUT_OF_REACH, "the best witness grows like M, but the proven bound leaves room for more"
        )
    measurement = (
        f"Exponent of V*/M against log M: lower end {format_slope(lower_slope)}, "
        f"upper end {format_slope(upper_slope)}"
    )
    if len(sizes):
        measurement += f"; at M = {sizes[-1]:g} it lies from {lower[-1]:.2f} to {upper[-1]:.1f}"
    series = [Series("lower end", sizes, lower), Series("upper end", sizes, upper)]
    series.append(scaled_rate("log M", sizes, np.log(sizes), upper))
    panel = Panel("Normal variance", "M", "V* / M", series)
    return Finding("Normal variance", "V* grows like M, not M log M", measurement, verdict, (panel,))


def sharpness(family: str, tables: dict[str, pa.Table]) -> Finding:
    """Whether the designs tried reach case 1's rate. If they fall short, others still might."""
    statements, paths = STATEMENTS[family], bounded_paths(tables, family)
    verdicts, texts = [], []
    for name, path in paths.items():
        x, gaps, errors, rates = gap_columns(path)
        scale, symbol = (np.log(x), "log n") if path.variable == "n" else (x, name)
        measured, predicted = exponent(scale, gaps, errors), exponent(scale, rates)
        texts.append(f"{symbol}: {format_slope(measured)} (rate {predicted.value:.2f})")
        judge = at_most if name == "small h" else at_least
        verdicts.append(judge(exponent(rates, gaps, errors), 1, f"the gap along {name}"))

    small_h = Path("size", largest(select(tables[f"{family}_small_h"]), "regret_gap", "size"))
    h, gaps, errors, rates = np.hstack([gap_columns(small_h), gap_columns(paths["large h"])])
    along_h = [Series("largest gap", h, gaps, errors), Series("rate", h, rates, is_prediction=True)]
    ns, gaps, errors, _ = gap_columns(paths["n"])
    along_n = [Series("largest gap", ns, gaps, errors), scaled_rate("√(log n)", ns, np.log(ns) ** 0.5, gaps)]
    return Finding(
        f"Largest gap found, beside {statements.theorem}",
        f"The designs tried reach {statements.rates['bounded']}",
        f"Exponents of the largest gap found against {'; '.join(texts)}",
        weakest(*verdicts),
        (Panel(statements.theorem, "h", "gap", along_h), Panel(statements.theorem, "n", "gap", along_n)),
    )


def _differences_from_limit(tables: list[pa.Table]) -> Iterator[tuple[Floats, Floats, np.ndarray]]:
    """For each uniform mixture: n, |V − limit| / limit, and whether n is large enough to be converging.

    Only multiples of the number of atoms are kept. There the overlap matrix is Lemma 2.6's A ⊗ J/m.
    """
    for table in tables:
        for group in by_variant(select(table, design="uniform")):
            for size in group.table["size"].unique():
                rows = select(group.table, size=size)
                ns, limits = numbers(rows, "n"), numbers(rows, "limiting_log1p_chi2")
                differences = np.abs(numbers(rows, "log1p_chi2") - limits)
                kept = ns % group.settings["design_atoms"] == 0
                kept &= differences > _MIN_DIFFERENCE_IN_ERRORS * numbers(rows, "log1p_chi2_error")
                converging = ns * np.exp(list_entries(rows, "log_gaps", 0)) >= _MIN_N_TIMES_GAP
                yield ns[kept], differences[kept] / limits[kept], converging[kept]


def _conjectured_constants(table: pa.Table) -> pa.Table:
    """χ² over the conjectured scale, for each mixture whose χ² is known well enough."""
    precise = numbers(table, "log1p_chi2") > _MIN_VALUE_IN_ERRORS * numbers(table, "log1p_chi2_error")
    table = table.filter(precise)
    values = numbers(table, "log1p_chi2")
    constants = -np.expm1(-values) * np.exp(values - numbers(table, "log_conjectured_scale"))
    return table.select(["family", "size", "n"]).append_column("constant", [constants])
