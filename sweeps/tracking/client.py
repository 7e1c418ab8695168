"""Runs in MLflow: opening their experiment, and writing each once."""

import logging
import math
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from sweeps.environment import QUIET_MLFLOW

if TYPE_CHECKING:
    from mlflow import MlflowClient

EXPERIMENT, DATABASE = "permmix", "mlflow.db"
# By default an unreachable server holds up each call for four minutes.
IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
_LOGGED = """
    SELECT 1 FROM tags AS identity JOIN tags AS done USING (run_uuid) JOIN runs USING (run_uuid)
    JOIN experiments USING (experiment_id)
    WHERE identity.key = 'table' AND identity.value = ? AND done.key = 'logged' AND experiments.name = ?
    AND runs.lifecycle_stage = 'active' AND experiments.lifecycle_stage = 'active'
"""

Metrics = list[tuple[str, float, int]]  # key, value, step


@dataclass(frozen=True)
class Run:
    name: str
    tags: dict[str, str]  # the tag `table` identifies it
    params: dict[str, str]
    metrics: Metrics
    files: dict[str, bytes] = field(default_factory=dict)
    nested: list["Run"] = field(default_factory=list)
    failed: bool = False

    @property
    def identity(self) -> str:
        return self.tags["table"]


@dataclass(frozen=True)
class Additions:
    """What joins a run after it has begun."""

    files: dict[str, bytes]
    metrics: Metrics
    complete: bool = True


def database_uri(output: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(output / DATABASE)).render_as_string()


def logged_in(output: Path, identity: str) -> bool:
    """Whether the output's database is seen to hold that run. MLflow would take seconds to load and tell."""
    try:
        with closing(sqlite3.connect(f"{(output / DATABASE).as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(_LOGGED, (identity, EXPERIMENT)).fetchone() is not None
    except sqlite3.Error:
        return False


def load_mlflow() -> None:
    os.environ.update(IMPATIENT | os.environ | QUIET_MLFLOW, MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true")
    import mlflow

    for library in (mlflow.__name__, "urllib3"):
        logging.getLogger(library).setLevel(logging.ERROR)


@contextmanager
def open_experiment(output: Path, server: str | None = None) -> Iterator[tuple["MlflowClient", str]]:
    """A client and the experiment's id, on the server or else in the output's own database."""
    load_mlflow()
    from mlflow import MlflowClient, MlflowException

    uri, artifacts = (server, None) if server else (database_uri(output), (output / "mlartifacts").as_uri())
    with nullcontext() if server else FileLock(output / ".mlflow.lock"):
        if not server and not (output / DATABASE).exists():
            _create_database(output)
        client = MlflowClient(uri, uri)
        if (experiment := client.get_experiment_by_name(EXPERIMENT)) is None:
            try:
                experiment = client.get_experiment(client.create_experiment(EXPERIMENT, artifacts))
            except MlflowException:
                # Another driver may have just created it.
                if (experiment := client.get_experiment_by_name(EXPERIMENT)) is None:
                    raise
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        yield client, experiment.experiment_id


def _create_database(output: Path) -> None:
    """Whole or not at all: MLflow runs dozens of migrations, and cannot resume one that was cut short."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    store = SqlAlchemyStore("sqlite:///:memory:", (output / "mlartifacts").as_uri())
    draft = output / ".mlflow.draft"
    for leftover in output.glob(f"{draft.name}*"):
        leftover.unlink()
    with store.engine.connect() as memory:
        memory.exec_driver_sql("VACUUM INTO ?", (str(draft),))
    store.engine.dispose()
    draft.replace(output / DATABASE)


def is_new(client: "MlflowClient", experiment: str, run: Run) -> bool:
    """Also deletes what a driver left of this run when it was stopped."""
    earlier = client.search_runs([experiment], f"tags.table = '{run.identity}'")
    if any(one.data.tags.get("logged") == "true" for one in earlier):
        return False
    for one in earlier:
        client.set_terminated(one.info.run_id, "KILLED")
        client.delete_run(one.info.run_id)
    return True


def write(
    client: "MlflowClient", experiment: str, run: Run, more: Callable[[], Additions], heed: Callable[[], None]
) -> None:
    """`heed` is called before each nested run. If it or `more` raises, the run ends as KILLED."""
    with _running(client, experiment, run, {}) as parent:
        for nested in run.nested:
            heed()
            with _running(client, experiment, nested, {"mlflow.parentRunId": parent}):
                pass
        additions = more()
        _log(client, parent, {}, additions.metrics, additions.files)
    if additions.complete:
        client.set_tag(parent, "logged", "true")


@contextmanager
def _running(client: "MlflowClient", experiment: str, run: Run, tags: dict[str, str]) -> Iterator[str]:
    key, status = client.create_run(experiment, tags=run.tags | tags, run_name=run.name).info.run_id, "KILLED"
    try:
        _log(client, key, run.params, run.metrics, run.files)
        yield key
        status = "FAILED" if run.failed else "FINISHED"
    finally:
        client.set_terminated(key, status)


def _log(
    client: "MlflowClient", run: str, params: dict[str, str], metrics: Metrics, files: dict[str, bytes]
) -> None:
    from mlflow.entities import Metric, Param

    now = int(time.time() * 1000)
    client.log_batch(
        run,
        metrics=[
            Metric(name, float(value), now, step) for name, value, step in metrics if math.isfinite(value)
        ],
        params=[Param(key, value) for key, value in params.items()],
    )
    if files:
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in files.items():
                Path(scratch, name).write_bytes(content)
            client.log_artifacts(run, scratch)
