"""A report as the files of a sweep's folder. It is redrawn only if the table or the drawing code changed."""

import hashlib
import json

import pyarrow as pa

from sweeps.plan.fingerprint import digest, package_digest
from sweeps.report import FILES, Report
from sweeps.report.build import report_of
from sweeps.report.sweep import Sweep
from sweeps.storage.folder import publish
from sweeps.storage.s3 import AnyPath

STAMP = "report.json"
PUBLISHED = (STAMP, *FILES)


def report_identity(parquet: pa.Buffer, name: str = "") -> str:
    """A digest of all that a report is drawn from: the table, the sweep's name and the drawing code."""
    packages = ("sweeps.analysis", "sweeps.export", "sweeps.plot", "sweeps.report")
    return digest([_checksum(parquet), name, *map(package_digest, packages)])


def is_up_to_date(folder: AnyPath, identity: str) -> bool:
    """Whether the folder's report is whole and was drawn from `identity`."""
    try:
        stamp = json.loads((folder / STAMP).read_bytes())
        return stamp["identity"] == identity and all(
            _checksum((folder / name).read_bytes()) == checksum for name, checksum in stamp["files"].items()
        )
    except (FileNotFoundError, ValueError):
        return False


def stamped_files(report: Report, identity: str) -> dict[str, bytes]:
    """A report's files, and last the stamp that `is_up_to_date` reads."""
    checksums = {name: _checksum(content) for name, content in report.files.items()}
    return report.files | {STAMP: json.dumps({"identity": identity, "files": checksums}).encode()}


def publish_unfinished(folder: AnyPath) -> None:
    """Write the page of a sweep that has stopped early. It has no figures, which take seconds to draw."""
    publish(folder, report_of(Sweep.read(folder), with_figures=False).files, replaces=PUBLISHED)


def _checksum(content: bytes | pa.Buffer) -> str:
    return hashlib.sha256(content).hexdigest()
