"""MLflow: a view of the record, which running a sweep again rebuilds."""

import json
import shlex
import shutil
import socket
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa

from sweeps.plan.fingerprint import LIBRARIES
from sweeps.redaction import redact
from sweeps.report import Report
from sweeps.storage.s3 import display_path
from sweeps.tracking.client import Additions, Run, logged_in
from sweeps.tracking.logger_process import Scribe
from sweeps.tracking.metrics import curves, extremes

_scribe = Scribe()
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


def prepare_tracking(output: Path, server: str | None) -> None:
    """Have MLflow loaded, and its database made, while the sweep computes."""
    _scribe.start(output, server)


def track(
    entry: Entry | Run,
    output: Path,
    server: str | None,
    draw: Callable[[], Report | None] = lambda: Report({}, []),
) -> str | None:
    """Log the entry unless it is there, and say how to browse it. A failure of MLflow costs no result.

    `draw` is called once, while MLflow is at work, and its report joins the run. If it gives None, the run
    counts as incomplete, and a rerun replaces it.
    """
    local = shlex.join([_python(), "-m", "sweeps.ui", f"output={display_path(output)}"])
    if not server and logged_in(output, entry.identity):
        draw()
        return local
    if server in _failed:
        draw()
        _warn("it failed for an earlier sweep")
        return None

    def additions() -> Additions:
        report = draw()
        return Additions(report.files, report.metrics) if report else Additions({}, [], complete=False)

    experiment, failure = _scribe.log(
        output, server, entry if isinstance(entry, Run) else _run(entry), additions
    )
    if failure:
        _failed.update([server] if server else [])
        _warn(failure)
        return None
    if not server:
        return local
    public = redact(server.rstrip("/")).replace("***@", "")
    return f"{public}/#/experiments/{experiment}/runs?workflowType=machine_learning"


def _python() -> str:
    """How the user can call this interpreter, whose environment may not be activated."""
    return "python" if shutil.which("python") == sys.executable else display_path(Path(sys.executable))


def _warn(failure: str) -> None:
    cause = redact(failure).splitlines()[0][:300]
    print(f"MLflow was not updated ({cause}). The results are saved; a rerun fills it in.", file=sys.stderr)


def _run(entry: Entry) -> Run:
    tags = {"table": entry.identity, "code": entry.code, "mlflow.source.name": "sweeps.run"}
    settings = dict(_flatten(entry.settings))
    summary = {"points": len(entry.table), **entry.counts, **extremes(entry.table)}
    # Curves show the first variant, whose settings are in its first row.
    first = entry.table.slice(0, entry.rows_per_variant)
    (row,) = first.slice(0, 1).to_pylist()
    own = {key: str(row[column]) for key in settings if (column := key.replace(".", "_")) in row}
    return Run(
        name=entry.name,
        tags=tags | _versions(),
        params=settings,
        metrics=[(name, value, 0) for name, value in summary.items()] + entry.metrics,
        files={name: bytes(content) for name, content in entry.files.items()},
        nested=[
            Run(f"{entry.name} n={n:.15g}", tags, settings | own | {"n": str(n)}, metrics)
            for n, metrics in curves(first)
        ],
        failed=bool(entry.counts["failed"]),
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
