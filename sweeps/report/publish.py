"""Puts a report in its sweep's folder. It is redrawn only if the table or the drawing code has changed."""

import hashlib
import json
from contextlib import suppress

import pyarrow as pa

from sweeps.plan.fingerprint import digest, package_digest
from sweeps.report import FILES, Report, build_report
from sweeps.storage.files import write_file
from sweeps.storage.results import SETTINGS_KEY
from sweeps.storage.s3 import AnyPath

STAMP = "report.json"
PUBLISHED = (STAMP, *FILES)


def report_identity(parquet: pa.Buffer) -> str:
    return digest(
        [_checksum(parquet), *map(package_digest, ("sweeps.analysis", "sweeps.plot", "sweeps.report"))]
    )


def publish_report(folder: AnyPath, table: pa.Table, identity: str) -> Report:
    with suppress(FileNotFoundError, ValueError):
        stamp = json.loads((folder / STAMP).read_bytes())
        if stamp["identity"] == identity:
            files = {name: (folder / name).read_bytes() for name in stamp["files"]}
            if stamp["files"] == {name: _checksum(content) for name, content in files.items()}:
                return Report(files, [tuple(metric) for metric in stamp["metrics"]])
    clear_report(folder)
    report = build_report(table, json.loads(table.schema.metadata[SETTINGS_KEY]))
    for name, content in report.files.items():
        write_file(folder / name, content)
    stamp = {
        "identity": identity,
        "files": {name: _checksum(content) for name, content in report.files.items()},
        "metrics": [(key, float(value), int(step)) for key, value, step in report.metrics],
    }
    write_file(folder / STAMP, json.dumps(stamp).encode())
    return report


def clear_report(folder: AnyPath) -> None:
    for name in PUBLISHED:
        (folder / name).unlink(missing_ok=True)


def _checksum(content: bytes | pa.Buffer) -> str:
    return hashlib.sha256(content).hexdigest()
