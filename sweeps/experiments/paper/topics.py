"""The paper's claims, grouped into topics, and the summary that lists their findings."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from sweeps.analysis.columns import count_failures
from sweeps.experiments.paper.divergences import all_n, finite_n
from sweeps.experiments.paper.questions import open_questions
from sweeps.experiments.paper.regrets import regret_gaps, regret_ratios
from sweeps.experiments.paper.verdicts import OUT_OF_REACH, Finding, Verdict
from sweeps.experiments.summary import Summary

PREFACE = (
    "V is log(1 + χ²) of one mixture, and V* is its worst case over a class. The paper's rates have unknown "
    "constants, so each is tested by the exponent of value / rate, which is 0 if the rate is right. Its "
    "rivals are the rate times, and divided by, a quarter power or a logarithm of the variable. A claim is "
    "supported if the data reject all its rivals, and consistent if they reject neither it nor the rivals "
    "named. Every test uses the half of its points that lies nearest to the limit. Only a verdict of "
    "proven says anything beyond that range."
)


@dataclass(frozen=True)
class Topic:
    """Claims that are judged from the same sweeps and share one figure."""

    judge: Callable[[dict[str, pa.Table]], Iterator[Finding]]
    sweep_suffixes: tuple[str, ...]  # it reads the sweeps of conf/experiment/paper.yaml whose names end so
    caption: str


_RIVALS = "A right rate gives a level line. Dashed lines are its rivals, over the range that is tested."
TOPICS = {
    "all_n": Topic(
        all_n,
        ("gaussian", "poisson", "poisson_range", "scale", "ball", "categorical"),
        f"Corollary 1.6: the worst case over all n. {_RIVALS}",
    ),
    "finite_n": Topic(
        finite_n, ("gaussian", "poisson"), f"Corollary 1.8: the worst case at a given n. {_RIVALS}"
    ),
    "regret_gaps": Topic(
        regret_gaps,
        ("_h", "_each_n", "_tails"),
        f"Theorems 1.9 and 1.11: the largest gap found. {_RIVALS}",
    ),
    "total_regrets": Topic(regret_ratios, ("_regrets",), "Corollaries 1.10 and 1.12: the NPMLE's regrets."),
    "open_questions": Topic(
        open_questions,
        ("_h", "_each_n", "_spectra", "scale"),
        f"The paper's open questions. {_RIVALS}",
    ),
}


def summarise(tables: dict[str, pa.Table]) -> Summary:
    """One row for each claim, from the experiment's tables by their sweeps' names."""
    findings, figures = [], {}
    for name, topic in TOPICS.items():
        of_topic = _judge(topic, tables)
        figures[name] = topic.caption, [panel for finding in of_topic for panel in finding.panels]
        findings += of_topic
    claims = {
        "claim": [finding.claim for finding in findings],
        "prediction": [finding.prediction for finding in findings],
        "measurement": [finding.measurement for finding in findings],
    }
    verdicts = [finding.verdict for finding in findings]
    words, reasons = [verdict.word for verdict in verdicts], [verdict.reason for verdict in verdicts]
    stored = pa.table(claims | {"verdict": words, "reason": reasons})
    shown = pa.table(claims | {"verdict": [str(verdict) for verdict in verdicts]})
    counts = Counter(word.replace(" ", "_") for word in words)
    return Summary("The paper's claims", PREFACE, stored, shown, figures, dict(counts))


def _judge(topic: Topic, tables: dict[str, pa.Table]) -> list[Finding]:
    """A topic's findings, which are all out of reach if any point of its sweeps failed."""
    relevant = {name: table for name, table in tables.items() if name.endswith(topic.sweep_suffixes)}
    findings = list(topic.judge(relevant))
    if failed := sum(map(count_failures, relevant.values())):
        verdict = Verdict(OUT_OF_REACH, f"{failed:,} of the points behind it failed")
        return [replace(finding, verdict=verdict) for finding in findings]
    return findings
