"""A table as a LaTeX `tabular`."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from sweeps.analysis.columns import as_table, is_numeric
from sweeps.export.latex_text import escape
from sweeps.export.quantities import Quantity, cells, check_digits, find_quantities
from sweeps.export.rounding import Direction, exact_sum, round_digits, round_estimate, shifted

_MISSING = "--"
_HEADINGS = {
    "n": "$n$",
    "scaled_size": "$c$",
    "worst": "$V^*$",
    "any_n": "$V^*$, any $n$",
    "log1p_chi2": "$V$",
    "regret_gap": "regret gap",
}
# A size gets more digits than a result, which holds at that size and can grow like its fourth power.
_EXTRA_LABEL_DIGITS = 3
_PLAIN_EXPONENTS = range(-3, 6)  # a number outside them is written with a power of 10


def to_latex(
    table: Any,
    columns: Sequence[str],
    digits: int = 3,
    *,
    headings: Mapping[str, str] | None = None,
    rounding: Mapping[str, Direction] | None = None,
    booktabs: bool = False,
) -> str:
    r"""Write columns of a table as a LaTeX `tabular`, rounded so that every bound stays true.

    A bracket is rounded outward, a lower bound down and an upper bound up. An estimate is shown as
    value ± error, with the digits that its error supports. A bound that is not proven gets a dagger.

    Parameters
    ----------
    table : pyarrow.Table, pandas.DataFrame or dict
        A sweep's table, or any part of it. Every row is written.
    columns : list of str
        The columns, in order. "worst" stands for the bracket of `worst_lower` and `worst_upper`, and
        likewise for any other bracket.
    digits : int, default 3
        Significant digits. An estimate whose error shows gets the digits of its error instead.
    headings : dict, optional
        LaTeX source for some of the columns' headings. All other text is escaped.
    rounding : dict, optional
        "down", "up" or "nearest" for some of the columns. By default a name with the word `lower` or
        `floor` rounds down, and one with `upper`, `bound` or a final `error` rounds up.
    booktabs : bool, default False
        Whether to use the rules of the package booktabs. Otherwise no package is needed.

    Returns
    -------
    str
        The `tabular` environment.

    Examples
    --------
    >>> table = {"n": [10**6], "worst_lower": [10.389], "worst_upper": [28.411],
    ...          "regret_gap": [1.23456], "regret_gap_error": [0.0312]}
    >>> print(sweeps.to_latex(table, ["n", "worst", "regret_gap"]))
    \begin{tabular}{rrr}
    \hline
    $n$ & $V^*$ & regret gap \\
    \hline
    $10^{6}$ & $[10.3, 28.5]$ & $1.235 \pm 0.032$ \\
    \hline
    \end{tabular}
    """
    table, digits = as_table(table), check_digits(digits)
    quantities = find_quantities(table, columns, rounding)
    names = [quantity.name for quantity in quantities]
    if unknown := [name for name in headings or {} if name not in names]:
        raise ValueError(f"headings names {unknown[0]!r}, which is not among the columns.")
    known_headings = _HEADINGS | dict(headings or {})
    alignment = "".join("r" if q.form == "bracket" or is_numeric(table, q.name) else "l" for q in quantities)
    top, middle, bottom = (r"\toprule", r"\midrule", r"\bottomrule") if booktabs else (r"\hline",) * 3
    body = [_column(table, quantity, digits) for quantity in quantities]
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        top,
        _row([known_headings.get(name, escape(name)) for name in names]),
        middle,
        *map(_row, zip(*body, strict=True)),
        bottom,
    ]
    if any(any(_unproven(table, quantity)) for quantity in quantities):
        lines.append(_row([rf"\multicolumn{{{len(names)}}}{{l}}{{\footnotesize $^\dagger$Not proven.}}"]))
    return "\n".join([*lines, r"\end{tabular}", ""])


def _row(entries: Sequence[str]) -> str:
    return " & ".join(entries) + r" \\"


def _column(table: pa.Table, quantity: Quantity, digits: int) -> list[str]:
    name = quantity.name
    if quantity.form == "bracket":
        ends = zip(cells(table, f"{name}_lower"), cells(table, f"{name}_upper"), strict=True)
        entries = [_bracket(lower, upper, digits) for lower, upper in ends]
    elif quantity.form == "estimate":
        parts = zip(*(cells(table, name + suffix) for suffix in ("", "_error", "_kind")), strict=True)
        entries = [_estimate(value, error, kind, digits, quantity.direction) for value, error, kind in parts]
    elif quantity.form == "label":
        entries = [_label(value, digits) for value in cells(table, name)]
    else:
        entries = [_plain(value, digits, quantity.direction) for value in cells(table, name)]
    marks = [r"$^\dagger$" if is_unproven else "" for is_unproven in _unproven(table, quantity)]
    return [entry + mark for entry, mark in zip(entries, marks, strict=True)]


def _unproven(table: pa.Table, quantity: Quantity) -> list[bool]:
    """For each row, whether it shows a bound that is not proven."""
    if quantity.form == "estimate" and quantity.direction != "nearest":  # a bound such as `kl_bound`
        return [kind in ("asymptotic", "sampled") for kind in cells(table, f"{quantity.name}_kind")]
    return [is_proven is False for is_proven in cells(table, quantity.proof_column)]


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _bracket(lower: Any, upper: Any, digits: int) -> str:
    if _is_missing(lower) and _is_missing(upper):
        return _MISSING
    return f"$[{_bracket_end(lower, digits, 'down')}, {_bracket_end(upper, digits, 'up')}]$"


def _bracket_end(end: Any, digits: int, direction: Direction) -> str:
    return rf"\mbox{{{_MISSING}}}" if _is_missing(end) else _number(round_digits(end, digits, direction))


def _estimate(value: Any, error: Any, kind: Any, digits: int, direction: Direction) -> str:
    if isinstance(value, list) and isinstance(error, list):
        pairs = zip(value, error, strict=True)
        return f"({', '.join(_estimate(*pair, kind, digits, direction) for pair in pairs)})"
    if kind == "lower_bound" and isinstance(value, float) and _is_missing(error):
        return _bracket(value, None, digits)
    if (
        _is_missing(value)
        or _is_missing(error)
        or not all(isinstance(x, int | float) for x in (value, error))
    ):
        return _plain(value, digits, "down" if kind == "lower_bound" else direction)
    if kind == "lower_bound":  # the truth is above the value, by at most the error
        return _bracket(value, exact_sum(value, error), digits)
    rounded = round_estimate(value, error, digits, direction, sampled=kind == "sampled")
    if rounded.error_is_negligible:
        # With no error beside it, a bound must itself allow for that error.
        shift = (
            {"down": -abs(error), "up": abs(error), "nearest": 0}[direction] if math.isfinite(value) else 0
        )
        return f"${_number(round_digits(exact_sum(value, shift), digits, direction))}$"
    if rounded.error.is_infinite():
        return rf"${_number(rounded.value)} \pm \infty$"
    power = max(rounded.value.copy_abs(), rounded.error).adjusted()
    if power in _PLAIN_EXPONENTS:
        return rf"${rounded.value:f} \pm {rounded.error:f}$"
    mantissas = rf"{shifted(rounded.value, -power):f} \pm {shifted(rounded.error, -power):f}"
    return rf"$({mantissas}) \times 10^{{{power}}}$"


def _label(value: Any, digits: int) -> str:
    """A size, an n or a setting, with no trailing zeros."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        return _plain(value, digits, "nearest")
    is_whole = value == int(value) and abs(value) < 2**63
    shown = Decimal(int(value)) if is_whole else round_digits(value, digits + _EXTRA_LABEL_DIGITS)
    significant = max("".join(map(str, shown.as_tuple().digits)).rstrip("0"), "0")
    if significant == "1" and shown > 0 and abs(shown.adjusted()) > 3:
        return f"$10^{{{shown.adjusted()}}}$"
    if is_whole and len(significant) > digits:
        return f"${int(value)}$"
    return f"${_number(round_digits(shown, len(significant)))}$"


def _plain(value: Any, digits: int, direction: Direction) -> str:
    if _is_missing(value):
        return _MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"${value}$"
    if isinstance(value, float):
        return f"${_number(round_digits(value, digits, direction))}$"
    if isinstance(value, list):
        return f"({', '.join(_plain(item, digits, direction) for item in value)})"
    return escape(str(value))


def _number(value: Decimal) -> str:
    """A rounded number, for use between dollar signs."""
    if value.is_infinite():
        return r"\infty" if value > 0 else r"-\infty"
    if not value or value.adjusted() in _PLAIN_EXPONENTS:
        return f"{value:f}"
    return rf"{shifted(value, -value.adjusted()):f} \times 10^{{{value.adjusted()}}}"
