"""The words in which a claim is judged, and the row that reports it. docs/findings.md defines each word."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sweeps.experiments.summary import Panel

NOT_SUPPORTED = "not supported"  # the data reject the claim in favour of a rival
OUT_OF_REACH = "out of reach"  # there are too few data for a test
CONSISTENT = "consistent"  # the data reject neither the claim nor all of its rivals
SUPPORTED = "supported"  # the data reject every rival
PROVEN = "proven"  # docs/proofs.md proves the claim, and no computed value contradicts it


@dataclass(frozen=True)
class Verdict:
    """One of the words above, with the reason if it is not "supported"."""

    word: str
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.word}: {self.reason}" if self.reason else self.word


@dataclass(frozen=True)
class Finding:
    """One row of the summary, and the panels that show its evidence."""

    claim: str
    prediction: str
    measurement: str
    verdict: Verdict
    panels: tuple[Panel, ...] = ()


def select(table: pa.Table, **equal: Any) -> pa.Table:
    """The rows that succeeded and have these values, by size and n."""
    for column, value in {"status": "ok", **equal}.items():
        table = table.filter(pc.equal(table[column], value))
    return table.sort_by([("size", "ascending"), ("n", "ascending")])
