"""What the paper leaves open: numerical evidence, and checks of the two theorems that settle a question."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from permmix._numerics.types import Floats
from sweeps.analysis.columns import numbers
from sweeps.analysis.curves import largest
from sweeps.analysis.groups import by_variant
from sweeps.experiments.paper.divergences import any_n_path
from sweeps.experiments.paper.growth import Path, exponent, finding, judge
from sweeps.experiments.paper.regrets import STATEMENTS, bounded_paths
from sweeps.experiments.paper.verdicts import (
    CONSISTENT,
    NOT_SUPPORTED,
    OUT_OF_REACH,
    PROVEN,
    SUPPORTED,
    Finding,
    Verdict,
    select,
)
from sweeps.experiments.summary import Panel, Series

_SPECTRA = ("gaussian_spectra", "poisson_spectra", "categorical_spectra")
# Error allowances, which leave out values that rounding could have made.
_MIN_DIFFERENCE_IN_ERRORS = 100  # so that each difference from the limit has two digits
_MIN_VALUE_IN_ERRORS = 1e4  # so that each constant has four digits
# The constants of docs/proofs.md: χ² ≤ K (Π 1/(1 − λ) − 1 − Σ λ), and V* ≤ slope · M + intercept.
_PROVEN_K = 36
_VARIANCE_SLOPE, _VARIANCE_INTERCEPT = 1.09, 0.17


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
    """Remark 2.7: whether V tends to Lemma 2.6's product as n grows.

    A difference that tended to anything but 0 would be Θ(1), so that rival is tested for each mixture.
    """
    claim, prediction = "Remark 2.7", "V tends to Lemma 2.6's product"
    slopes, rival_words, series, untested = [], [], [], 0
    for ns, differences in _differences_from_limit(tables):
        level = np.ones(len(ns))
        word = judge(Path("n", ns, differences, differences, level, level)).word
        if word == OUT_OF_REACH:
            untested += 1
            continue
        slope = exponent(ns, differences).value
        # A difference whose growth is what rejects Θ(1) does not tend to 0 either.
        rival_words.append(SUPPORTED if word == NOT_SUPPORTED and slope > 0 else word)
        slopes.append(slope)
        series.append(Series("", ns, differences))
    if not slopes:
        return Finding(claim, prediction, "None", Verdict(OUT_OF_REACH, "no exact values at large n"))
    verdict = Verdict(SUPPORTED)
    if count := rival_words.count(SUPPORTED):
        verdict = Verdict(NOT_SUPPORTED, f"in {count} of the mixtures the difference does not fall")
    elif count := rival_words.count(CONSISTENT):
        verdict = Verdict(CONSISTENT, f"cannot exclude another limit in {count} of the mixtures")
    measurement = (
        f"For {len(slopes)} mixtures the difference falls like n to the power {np.median(slopes):.2f} (from "
        f"{min(slopes):.2f} to {max(slopes):.2f})"
    )
    if untested:
        measurement += f"; {untested} more have too few exact values above rounding"
    series.append(Series("1/n", series[0].x, 1 / series[0].x, is_prediction=True))
    panel = Panel(claim, "n", "|V − limit| / limit", series)
    return Finding(claim, prediction, measurement, verdict, (panel,))


def conjecture(tables: list[pa.Table]) -> Finding:
    """Section 4's conjecture: the constant that each exact mixture needs, beside the one that is proven."""
    claim = "Section 4's conjecture"
    prediction = f"χ² ≤ K (Π 1/(1 − λ) − 1 − Σ λ) with K = {_PROVEN_K}"
    parts = [_conjectured_constants(table) for table in tables]
    if not sum(map(len, parts)):
        return Finding(claim, prediction, "None", Verdict(OUT_OF_REACH, "no exact values"))
    table = pa.concat_tables(parts)
    by_n = largest(table, "constant", "n")
    ns, constants = numbers(by_n, "n"), numbers(by_n, "constant")
    top = by_n.to_pylist()[int(constants.argmax())]
    measurement = (
        f"The largest K that any of {len(table):,} mixtures needs is {top['constant']:.4f} ({top['family']}, "
        f"size {top['size']:.3g}, n = {top['n']}), and {constants[-1]:.4f} at the largest n"
    )
    panel = Panel(claim, "n", "largest K needed", [Series("largest K", ns, constants)])
    return Finding(claim, prediction, measurement, _theorem_verdict(constants, _PROVEN_K), (panel,))


def variance(table: pa.Table) -> Finding:
    """The normal variance family's worst case grows like M: its witnesses, beside the proven bound.

    The upper ends rest on the same theorem, so only the witnesses can check it.
    """
    path = any_n_path("M", table)
    prediction = f"V* = Θ(M), not Θ(M log M), and V* ≤ {_VARIANCE_SLOPE} M + {_VARIANCE_INTERCEPT}"
    found = finding("Normal variance", prediction, "V*", [replace(path, below=path.x, above=path.x)])
    if not len(path.x):
        return found
    lower, upper = (numbers(table, f"any_n_{end}")[-1] / path.x[-1] for end in ("lower", "upper"))
    measurement = f"At M = {path.x[-1]:g}, V*/M lies from {lower:.2f} to {upper:.2f}. {found.measurement}"
    verdict = _theorem_verdict(path.lower, _VARIANCE_SLOPE * path.x + _VARIANCE_INTERCEPT)
    return replace(found, measurement=measurement, verdict=verdict)


def sharpness(family: str, tables: dict[str, pa.Table]) -> Finding:
    """Whether case 1's upper rate is also a lower one. Gaps that fall short do not refute that."""
    statements = STATEMENTS[family]
    paths = [replace(path, below=path.above, above=None) for path in bounded_paths(tables, family)]
    claim = f"Is the rate reached: {statements.theorem}"
    return finding(
        claim, f"gap = Ω({statements.rates['bounded']}), which the paper does not claim", "gap", paths
    )


def _theorem_verdict(values: Floats, bounds: Floats | float) -> Verdict:
    if np.any(values > bounds):
        return Verdict(NOT_SUPPORTED, "a computed value exceeds the bound of docs/proofs.md")
    return Verdict(PROVEN, "in docs/proofs.md. Models derived and checked the proof, and no person has")


def _differences_from_limit(tables: list[pa.Table]) -> Iterator[tuple[Floats, Floats]]:
    """For each uniform mixture: n, and |V − limit| / limit.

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
                yield ns[kept], differences[kept] / limits[kept]


def _conjectured_constants(table: pa.Table) -> pa.Table:
    """χ² over the conjectured scale, for each mixture whose χ² is known well enough."""
    precise = numbers(table, "log1p_chi2") > _MIN_VALUE_IN_ERRORS * numbers(table, "log1p_chi2_error")
    table = table.filter(precise)
    values = numbers(table, "log1p_chi2")
    constants = -np.expm1(-values) * np.exp(values - numbers(table, "log_conjectured_scale"))
    return table.select(["family", "size", "n"]).append_column("constant", [constants])
