"""MLflow: a view of the record, which running a sweep again rebuilds."""

import json
import logging
import math
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from sweeps.environment import QUIET_MLFLOW
from sweeps.fingerprint import LIBRARIES, digest
from sweeps.table import Manifest

if TYPE_CHECKING:
    from mlflow import MlflowClient

EXPERIMENT = "permmix"
MAX_CURVES, MAX_STEPS, MAX_COLUMNS = 12, 100, 20
# MLflow's charts are linear, so these are logged as logarithms too.
LOG_SCALE = ("size", "worst_lower", "worst_upper", "log1p_chi2", "regret_gap")


def database_uri(output: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(output / "mlflow.db")).render_as_string()


@contextmanager
def open_experiment(output: Path) -> Iterator[tuple["MlflowClient", str]]:
    """A client and the experiment's id, under a lock: two drivers creating one database can break it."""
    os.environ.update(QUIET_MLFLOW)
    from mlflow import MlflowClient

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
    with FileLock(output / ".mlflow.lock"):
        client = MlflowClient(database_uri(output), database_uri(output))
        experiment = client.get_experiment_by_name(EXPERIMENT)
        if experiment is None:
            yield client, client.create_experiment(EXPERIMENT, (output / "mlartifacts").as_uri())
            return
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        yield client, experiment.experiment_id


def track(
    folder: Path, manifest: Manifest, table: pa.Table, code: str, counts: dict[str, int], files: list[Path]
) -> bool:
    """Log one run for this table, unless it has one. False if MLflow failed, which costs no result."""
    identity = digest([folder.name, manifest.dumps(), counts["failed"]])
    try:
        with open_experiment(folder.parent) as (client, experiment):
            earlier = client.search_runs([experiment], f"tags.table = '{identity}'")
            if any(run.data.tags.get("logged") == "true" for run in earlier):
                return True
            for run in earlier:  # left by a driver that was killed while logging
                client.set_terminated(run.info.run_id, "KILLED")
                client.delete_run(run.info.run_id)
            tags = {"table": identity, "code": code, "mlflow.source.name": "sweeps.run"}
            settings = dict(_flatten(manifest.settings))
            with _run(client, experiment, folder.name, tags | _versions(), bool(counts["failed"])) as parent:
                summary = {"points": len(table), **counts, **_extremes(table)}
                _log(client, parent, settings, [(name, value, 0) for name, value in summary.items()])
                for path in files:
                    client.log_artifact(parent, str(path))
                for n, metrics in _curves(table):
                    name = f"{folder.name} n={n:.15g}"
                    with _run(client, experiment, name, tags | {"mlflow.parentRunId": parent}) as child:
                        _log(client, child, settings | {"n": str(n)}, metrics)
            client.set_tag(parent, "logged", "true")
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        print(
            f"MLflow was not updated ({cause}). The results are saved; a rerun fills it in.", file=sys.stderr
        )
        return False
    return True


@contextmanager
def _run(
    client: "MlflowClient", experiment: str, name: str, tags: dict[str, str], failed: bool = False
) -> Iterator[str]:
    run, status = client.create_run(experiment, tags=tags, run_name=name).info.run_id, "KILLED"
    try:
        yield run
        status = "FAILED" if failed else "FINISHED"
    finally:
        client.set_terminated(run, status)


def _log(
    client: "MlflowClient", run: str, params: dict[str, str], metrics: list[tuple[str, Any, int]]
) -> None:
    from mlflow.entities import Metric, Param

    now = int(time.time() * 1000)
    client.log_batch(
        run,
        metrics=[Metric(name, float(value), now, step) for name, value, step in metrics],
        params=[Param(key, value) for key, value in params.items()],
    )


def _flatten(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Settings under the keys that the command line uses."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value)
            yield (prefix + key).removesuffix(".name"), text if len(text) <= 500 else text[:499] + "…"


def _versions() -> dict[str, str]:
    """permmix has none when it runs from a checkout; the tag `code` identifies it either way."""
    names = ("permmix", *LIBRARIES)
    return {f"version.{name}": found.version for name in names for found in metadata.distributions(name=name)}


def _extremes(table: pa.Table) -> dict[str, float]:
    largest = {
        f"max_{name}": pc.max(table[name]).as_py() for name in LOG_SCALE[1:] if name in _numeric(table)
    }
    return {name: value for name, value in largest.items() if value is not None and math.isfinite(value)}


def _numeric(table: pa.Table) -> list[str]:
    """The size, and the measures' columns of numbers."""
    measured = list(table.schema)[table.schema.get_field_index("failure") + 1 :]
    return ["size", *(field.name for field in measured if field.type in (pa.float64(), pa.int64()))]


def _curves(table: pa.Table) -> Iterator[tuple[int, list[tuple[str, Any, int]]]]:
    """For a spread of n, each column against the size. The step is the size's place on its axis."""
    ns = table["n"].to_numpy()
    for n in _spread(np.unique(ns), MAX_CURVES):
        rows = np.flatnonzero(ns == n)
        steps = _spread(np.arange(len(rows)), MAX_STEPS)
        metrics = []
        for column in _numeric(table)[:MAX_COLUMNS]:
            name = re.sub(r"[^\w\-]", "_", column)[:200]
            for step, value in zip(steps, table[column].take(rows[steps]).to_pylist(), strict=True):
                # MLflow would store an infinity as 1.8e308.
                if value is not None and math.isfinite(value):
                    metrics.append((name, value, step))
                    if column in LOG_SCALE and value > 0:
                        metrics.append((f"log10_{name}", math.log10(value), step))
        yield n, metrics


def _spread(values: Any, most: int) -> list[int]:
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)].tolist()
