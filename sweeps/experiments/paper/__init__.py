"""`experiment=paper`: each claim of arXiv:2509.12584 beside a measurement."""

from collections import Counter
from dataclasses import replace

import pyarrow as pa

from sweeps.experiments.paper import divergences, questions, regrets
from sweeps.experiments.paper.verdicts import OUT_OF_REACH, TOLERANCE, Verdict
from sweeps.experiments.summary import Summary

PREFACE = (
    "V is log(1 + χ²). The paper's rates have unknown constants, so each is tested by the exponent of a "
    f"measured value against it: 1 means that they grow alike, and {TOLERANCE} is allowed, which is too "
    "coarse to see a logarithmic factor. Brackets are proven at each point, but every verdict is numerical "
    "evidence from a finite range, and proves nothing beyond it. Gaps and regrets are the largest on the "
    "designs tried, and so are lower estimates of their suprema."
)
_RATES = "Dashed rates are scaled to meet the last point."
# For each topic: what judges it, the ends of its sweeps' names, and its figure's caption.
_GAPS = ("_h", "_each_n")
TOPICS = {
    "all_n": (
        divergences.all_n,
        ("gaussian", "poisson", "poisson_range", "scale", "ball", "categorical"),
        f"Corollary 1.6: the worst case over all n. {_RATES}",
    ),
    "finite_n": (
        divergences.finite_n,
        ("gaussian", "poisson"),
        f"Corollary 1.8: the worst case at a given n. {_RATES}",
    ),
    "regret_gaps": (
        regrets.transfer,
        (*_GAPS, "_tails"),
        f"Theorems 1.9 and 1.11: the largest gap found. {_RATES}",
    ),
    "total_regrets": (regrets.equivalence, ("_regrets",), "Corollaries 1.10 and 1.12: the NPMLE's regrets."),
    "open_questions": (
        questions.open_questions,
        (*_GAPS, "_spectra", "scale"),
        "Open questions. The gap's rates along h have the constant 1; other dashed lines are scaled.",
    ),
}


def summarise(tables: dict[str, pa.Table]) -> Summary:
    rows, figures = [], {}
    for topic, (judge, ends, caption) in TOPICS.items():
        own = {name: table for name, table in tables.items() if name.endswith(ends)}
        findings = list(judge(own))
        if failed := sum(len(table) - table["failure"].null_count for table in own.values()):
            verdict = Verdict(OUT_OF_REACH, f"{failed:,} of the points behind it failed")
            findings = [replace(one, verdict=verdict) for one in findings]
        figures[topic] = caption, [panel for one in findings for panel in one.panels]
        rows += [
            {
                "claim": one.claim,
                "prediction": one.prediction,
                "measurement": one.measurement,
                "verdict": one.verdict.word,
                "reason": one.verdict.reason,
            }
            for one in findings
        ]
    table = pa.Table.from_pylist(rows)
    verdicts = [": ".join(filter(None, [row["verdict"], row["reason"]])) for row in rows]
    shown = table.drop_columns(["verdict", "reason"]).append_column("verdict", [verdicts])
    counts = Counter(row["verdict"].replace(" ", "_") for row in rows)
    return Summary("The paper's claims", PREFACE, table, shown, figures, dict(counts))
