"""What a logged run has that its folder lacks, above all a user's tags and notes."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sweeps.tracking import runs
from sweeps.tracking.runs import Tags

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run as MlflowRun

_REGENERATED = (runs.TABLE, runs.FILES, runs.SWEEP, runs.CURVE, runs.UNFINISHED, runs.LOGGED)


@dataclass(frozen=True)
class Record:
    """All that it takes, besides its artifacts, to log a run again.

    Attributes
    ----------
    name : str
        The name of the sweep's folder.
    start_time : int
        In milliseconds since 1970.
    deleted : bool
        Whether a user has deleted the run.
    layout, table_digest, files_digest, unfinished : str or None
        The tags LOGGED, TABLE, FILES and UNFINISHED.
    tags : dict
        The run's other tags, with a user's note and new name for it.
    curve_tags : dict
        Those of each nested run that has any, by its first name. The first layout has them by n.
    params, metrics : dict
        An experiment's, which an older summary does not hold.
    """

    name: str
    start_time: int
    deleted: bool
    layout: str | None
    table_digest: str
    files_digest: str | None
    unfinished: str | None
    tags: Tags
    curve_tags: dict[str, Tags]
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)


def search(
    client: "MlflowClient", experiment: str, query: str = "", deleted: bool = False
) -> list["MlflowRun"]:
    """Every run of permmix's that matches, oldest first. `deleted` includes those that were deleted."""
    from mlflow.entities import ViewType

    view, found, token = ViewType.ALL if deleted else ViewType.ACTIVE_ONLY, [], None
    while True:
        page = client.search_runs([experiment], query, view, page_token=token)
        found += [run for run in page if runs.TABLE in run.data.tags]
        if not (token := page.token):
            return found[::-1]


def records_of(found: list["MlflowRun"]) -> dict[str, Record]:
    """The record of each sweep's or experiment's run among these, by its id."""
    nested = defaultdict(list)
    for run in found:
        nested[run.data.tags.get(runs.PARENT)].append(run)
    return {run.info.run_id: _record(run, nested[run.info.run_id]) for run in nested[None]}


def _record(run: "MlflowRun", curves: list["MlflowRun"]) -> Record:
    tags, name = run.data.tags, run.data.tags.get(runs.SWEEP, run.info.run_name)
    curve_tags = {}
    for curve in curves:
        if runs.CURVE in curve.data.tags:
            key = first_name = curve.data.tags[runs.CURVE]
        else:  # The first layout named a curve `SWEEP n=N`, which shows what a renamed sweep was called.
            key = curve.data.params.get("n", "0")
            suffix = f" n={int(key):.15g}"
            if curve.info.run_name.endswith(suffix):
                name = curve.info.run_name.removesuffix(suffix)
            first_name = name + suffix
        own = _carried(curve.data.tags, first_name)
        if runs.CURVE not in curve.data.tags:  # It also repeated these tags of the sweep's.
            own = {tag: value for tag, value in own.items() if tag not in ("code", "mlflow.source.name")}
        if own:
            curve_tags[key] = own
    is_experiment = "experiment" in run.data.params
    return Record(
        name=name,
        start_time=run.info.start_time,
        deleted=run.info.lifecycle_stage == "deleted",
        layout=tags.get(runs.LOGGED),
        table_digest=tags[runs.TABLE],
        files_digest=tags.get(runs.FILES),
        unfinished=tags.get(runs.UNFINISHED),
        tags=_carried(tags, name),
        curve_tags=curve_tags,
        params=run.data.params if is_experiment else {},
        metrics=run.data.metrics if is_experiment else {},
    )


def _carried(tags: Tags, first_name: str) -> Tags:
    """The tags less those that logging the folder would write again."""
    kept = {key: value for key, value in tags.items() if key not in (*_REGENERATED, runs.PARENT, runs.COLOUR)}
    if kept.get(runs.NAME) == first_name:
        del kept[runs.NAME]
    lines = kept.pop(runs.NOTE, "").split("\n")
    if note := "\n".join(line for line in lines if not line.endswith(runs.NOTE_MARK)).strip("\n"):
        kept[runs.NOTE] = note
    return kept
