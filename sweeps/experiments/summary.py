"""What an experiment makes of its sweeps' tables."""

from dataclasses import dataclass, field

import pyarrow as pa

from permmix._numerics.types import Floats
from sweeps.report.experiment import TextTable


@dataclass(frozen=True)
class Series:
    """One line of a panel."""

    label: str  # empty for one of many like lines, which are drawn thin
    x: Floats
    y: Floats
    errors: Floats | None = None
    is_prediction: bool = False  # drawn dashed


@dataclass(frozen=True)
class Panel:
    """Series on log axes."""

    title: str
    xlabel: str
    ylabel: str
    series: list[Series]


@dataclass(frozen=True)
class Summary:
    """An experiment's table and figures, and the numbers that it logs to MLflow."""

    title: str
    preface: str
    table: pa.Table  # as it is stored
    shown: pa.Table  # as it is read: text only
    figures: dict[str, tuple[str, list[Panel]]] = field(default_factory=dict)  # by file: caption and panels
    metrics: dict[str, float] = field(default_factory=dict)
    page_tables: list[TextTable] = field(default_factory=list)  # for the page, in place of `shown`
