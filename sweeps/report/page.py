"""One HTML page that needs no other file, no network and no script."""

import base64
import math
from typing import TYPE_CHECKING, Any

import jinja2
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from sweeps.analysis.columns import setting_columns
from sweeps.analysis.curves import evenly_spaced
from sweeps.analysis.elbows import Elbow, Slope
from sweeps.analysis.transitions import Transitions

if TYPE_CHECKING:
    from sweeps.plot.report_figures import Drawn

# Display limits, safe to change. The Parquet files have every row.
MAX_ROWS, MAX_FAILURES, MAX_FAMILIES = 30, 20, 12
MAX_POINTS_LISTED = 4  # a sweep this small also gets its values as text
# Every figure, by the name of its files.
CAPTIONS = {
    "phase_map": (
        "Phase map",
        "Left: a lower bound on the worst case over the class, with its contours. Bars on the measured "
        "elbows are their intervals. Predicted elbows are rates, known only up to constants. Right: how far "
        "above it the upper bound lies. Grey cells have no value.",
    ),
    "bracket": (
        "Bracket",
        "The worst case over the class lies between each pair of lines, and a witness reaches the lower "
        "one. Here and below, where curves coincide the largest n is on top.",
    ),
    "exponents": ("Local growth exponents", "The slope of the lower bound on log axes. Bands are its error."),
    "second_elbow": (
        "The second elbow against n",
        "Bars are intervals. A predicted line is a rate: compare its slope, not its height.",
    ),
    "collapse": (
        "Collapse",
        "The curves from the first elbow on. They coincide if the second elbow scales as the x axis has it.",
    ),
    "witness": ("The witness", "The number of distinct parameters in the mixture behind the lower bound."),
    "spectra": (
        "Spectra",
        "Eigenvalues of the design's overlap matrix. No mixture in the class rises above the caps, which are "
        "its Rényi partition diameters. The smallest eigenvalues are left out.",
    ),
    "divergence": (
        "The design's divergence",
        "The marker shows how each value was obtained. A bar is its error, often shorter than the marker.",
    ),
    "regret": (
        "Regret gap",
        "The separable oracle's risk less the permutation-invariant oracle's. The marker shows how each "
        "value was obtained. A bar is its error (one standard error, if sampled).",
    ),
    "estimators": (
        "Regret of estimators",
        "Each estimator's risk less each oracle's. Bars are standard errors. A regret against the separable "
        "oracle can be negative, and is then left out.",
    ),
    "measures": (
        "Other measures",
        "Columns of numbers from your own measures. Values past 10¹⁰⁰ are left out.",
    ),
}


def template(name: str) -> jinja2.Template:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"cell": _cell, "base64": lambda image: base64.b64encode(image).decode()}
    return pages.get_template(name)


def render(
    table: pa.Table,
    settings: dict[str, Any],
    found: list[Transitions],
    totals: pa.Table,
    drawn: list["Drawn"],
    finished: bool,
) -> str:
    failures = table.filter(pc.equal(table["status"], "failed"))
    varied = [name for name in setting_columns(table) if len(table[name].unique()) > 1]
    measured = [one for one in found if any(p.first.size > 0 or p.second.size > 0 for p in one.regimes)]
    return template("page.html").render(
        families=table["family"].unique().to_pylist(),
        designs=table["design"].unique().to_pylist(),
        points=len(table),
        finished=finished,
        ranges={name: pc.min_max(table[name]).as_py() for name in ("size", "n")},
        failed=len(failures),
        failures=failures.select([*varied, "size", "n", "failure"]).slice(0, MAX_FAILURES).to_pylist(),
        values=table.to_pydict() if 0 < len(table) <= MAX_POINTS_LISTED else {},
        totals=_at_the_top(totals)[: 2 * MAX_ROWS],
        bounded=bool(found),
        unproven=not all(one.group.proven() for one in found),
        transitions=[
            (one, [one.regimes[row] for row in evenly_spaced(len(one.regimes), MAX_ROWS)])
            for one in measured[:MAX_FAMILIES]
        ],
        figures=[(one, *CAPTIONS[one.name]) for one in drawn],
        settings=yaml.safe_dump(settings, sort_keys=False, allow_unicode=True),
    )


def _at_the_top(totals: pa.Table) -> list[dict[str, Any]]:
    """The rows at the largest size and n, or all of them if they are few."""
    for name in ("size", "n"):
        if len(totals) > MAX_ROWS:
            totals = totals.filter(pc.equal(totals[name], pc.max(totals[name])))
    return totals.to_pylist()


def _cell(value: Any) -> str:
    if isinstance(value, Elbow | Slope) and math.isnan(value[0]):
        return "–"
    match value:
        case Elbow(size, lower, upper):
            return f"{_digits(size)} [{_outward(lower, math.floor)}, {_outward(upper, math.ceil)}]"
        case Slope(slope, error):
            # The error is rounded up, and so covers the rounding of the slope too.
            return f"{slope:.2f} ± {math.ceil(100 * (error + abs(slope - round(slope, 2)))) / 100:.2f}"
        case list():
            return f"[{', '.join(map(_cell, value[:8]))}{', …' * (len(value) > 8)}]"
        case float():
            return f"{value:.6g}"
        case int() if not isinstance(value, bool):
            return f"{value:,}"
    return "–" if value is None else str(value)[:1000]


def _outward(end: float, direction: Any) -> str:
    """Three digits, rounded away from the interval's inside."""
    unit = 10.0 ** (math.floor(math.log10(end)) - 2)
    return _digits(direction(round(end / unit, 6)) * unit)


def _digits(size: float) -> str:
    return f"{size:#.3g}".removesuffix(".")
