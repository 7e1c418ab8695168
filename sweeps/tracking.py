"""MLflow: a view of the record, which running a sweep again rebuilds."""

import json
import logging
import math
import os
import shlex
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import pyarrow as pa
from filelock import FileLock

from sweeps.bucket import shown
from sweeps.environment import QUIET_MLFLOW
from sweeps.fingerprint import LIBRARIES
from sweeps.metrics import curves, extremes
from sweeps.redaction import redact

if TYPE_CHECKING:
    from mlflow import MlflowClient

EXPERIMENT = "permmix"
# By default an unreachable server holds up each call for four minutes.
IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
GRACE = 5  # seconds after Ctrl-C in which to end the runs

# Servers that have failed, for which the later sweeps of a --multirun do not wait.
_failed: set[str | None] = set()


@dataclass(frozen=True)
class Entry:
    """One sweep's run."""

    name: str
    identity: str  # a run with the same one is not logged again
    code: str
    settings: dict[str, Any]
    counts: dict[str, int]
    table: pa.Table
    rows_per_variant: int
    files: dict[str, Any]
    metrics: list[tuple[str, float, int]]


def database_uri(output: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(output / "mlflow.db")).render_as_string()


def check_server(uri: str) -> None:
    """Warn of a wrong address now, and not only after hours of computing."""
    try:
        url = urlsplit(uri)
        socket.create_connection((url.hostname, url.port or socket.getservbyname(url.scheme)), 2).close()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        print(
            f"tracking.uri: nothing answers at {redact(uri)} ({cause}). Computing goes on.", file=sys.stderr
        )


@contextmanager
def open_experiment(output: Path, server: str | None = None) -> Iterator[tuple["MlflowClient", str]]:
    """A client and the experiment's id, on the server or else in the output's own database."""
    os.environ.update(IMPATIENT | os.environ | QUIET_MLFLOW, MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true")
    from mlflow import MlflowClient, MlflowException

    for library in ("mlflow", "urllib3"):
        logging.getLogger(library).setLevel(logging.ERROR)
    uri, artifacts = (server, None) if server else (database_uri(output), (output / "mlartifacts").as_uri())
    # Two drivers creating one database can break it.
    with nullcontext() if server else FileLock(output / ".mlflow.lock"):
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


def track(entry: Entry, output: Path, server: str | None) -> str | None:
    """Log the entry unless it is there, and say how to browse it. A failure of MLflow costs no result."""
    # Ctrl-C inside one of MLflow's transactions can leave a run that no search finds. It strikes the main
    # thread alone, so another thread logs, and stops between two runs when it is told to.
    stop, logged = threading.Event(), Future[str]()

    def work() -> None:
        try:
            logged.set_result(_log_once(entry, output, server, stop))
        except BaseException as error:
            logged.set_exception(error)

    try:
        threading.Thread(target=work, daemon=True).start()
        experiment = logged.result()
    except KeyboardInterrupt:
        stop.set()
        wait([logged], GRACE)
        raise
    except Exception as error:
        _failed.update([server] if server else [])
        cause = redact(f"{type(error).__name__}: {error}").splitlines()[0][:300]
        print(
            f"MLflow was not updated ({cause}). The results are saved; a rerun fills it in.", file=sys.stderr
        )
        return None
    if server:
        public = redact(server.rstrip("/")).replace("***@", "")
        return f"{public}/#/experiments/{experiment}/runs?workflowType=machine_learning"
    return f"python -m sweeps.ui {shlex.quote(f'output={shown(output)}')}"


def _log_once(entry: Entry, output: Path, server: str | None, stop: threading.Event) -> str:
    if server in _failed:
        raise ConnectionError("it failed for an earlier sweep")
    with open_experiment(output, server) as (client, experiment):
        earlier = client.search_runs([experiment], f"tags.table = '{entry.identity}'")
        if not any(run.data.tags.get("logged") == "true" for run in earlier):
            for run in earlier:  # left by a driver that was stopped while logging
                client.set_terminated(run.info.run_id, "KILLED")
                client.delete_run(run.info.run_id)
            _log_entry(client, experiment, entry, stop)
    return experiment


def _log_entry(client: "MlflowClient", experiment: str, entry: Entry, stop: threading.Event) -> None:
    def heed() -> None:
        if stop.is_set():
            raise KeyboardInterrupt

    heed()
    tags = {"table": entry.identity, "code": entry.code, "mlflow.source.name": "sweeps.run"}
    settings = dict(_flatten(entry.settings))
    with _run(client, experiment, entry.name, tags | _versions(), bool(entry.counts["failed"])) as parent:
        summary = {"points": len(entry.table), **entry.counts, **extremes(entry.table)}
        _log(client, parent, settings, [(name, value, 0) for name, value in summary.items()] + entry.metrics)
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in entry.files.items():
                Path(scratch, name).write_bytes(content)
            client.log_artifacts(parent, scratch)
        # Curves show the first variant, whose settings are in its first row.
        first = entry.table.slice(0, entry.rows_per_variant)
        (row,) = first.slice(0, 1).to_pylist()
        own = {key: str(row[column]) for key in settings if (column := key.replace(".", "_")) in row}
        for n, metrics in curves(first):
            heed()
            name = f"{entry.name} n={n:.15g}"
            with _run(client, experiment, name, tags | {"mlflow.parentRunId": parent}) as child:
                _log(client, child, settings | own | {"n": str(n)}, metrics)
    client.set_tag(parent, "logged", "true")


@contextmanager
def _run(
    client: "MlflowClient", experiment: str, name: str, tags: dict[str, str], failed: bool = False
) -> Iterator[str]:
    run = client.create_run(experiment, tags=tags, run_name=name).info.run_id
    status = "KILLED"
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
        metrics=[
            Metric(name, float(value), now, step) for name, value, step in metrics if math.isfinite(value)
        ],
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
