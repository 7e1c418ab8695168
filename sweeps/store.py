"""The record: Parquet files that appear whole or not at all, and carry their format's version."""

import logging
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from sweeps.errors import SweepError

FORMAT = 1
FORMAT_KEY = b"permmix.format"


def write_file(path: Path, content: bytes | pa.Buffer) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        os.replace(draft, path)
    except OSError as error:
        raise SweepError(
            f"Cannot write {path}: {error.strerror}. Mend that, and the same command resumes."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def write_table(path: Path, table: pa.Table) -> None:
    stamped = table.replace_schema_metadata((table.schema.metadata or {}) | {FORMAT_KEY: str(FORMAT)})
    sink = pa.BufferOutputStream()
    pq.write_table(stamped, sink, compression="zstd", write_page_checksum=True)
    write_file(path, sink.getvalue())


def read_table(path: Path) -> pa.Table:
    content = pa.BufferReader(path.read_bytes())
    try:
        table = pq.ParquetFile(content, page_checksum_verification=True).read(use_threads=False)
    except (pa.ArrowInvalid, OSError) as error:
        raise DamagedFileError(f"{path} is damaged; running its sweep again mends it.") from error
    check_format(path, (table.schema.metadata or {}).get(FORMAT_KEY, b"none").decode())
    return table


def check_format(path: Path, version: object) -> None:
    if str(version) != str(FORMAT):
        raise SweepError(
            f"{path} has format version {version}; this release of permmix reads version {FORMAT}."
        )


class DamagedFileError(SweepError):
    """A file is cut short or fails its checksums."""


class Cache:
    """The results of every sweep in one output folder: a folder of parts for each measure's key."""

    def __init__(self, output: Path) -> None:
        self._root = output / "cache"

    def add(self, key: str, part: pa.Table) -> None:
        write_table(self._root / key / f"{time.time_ns():020d}-{uuid.uuid4().hex[:12]}.parquet", part)

    def parts(self, key: str) -> Iterator[pa.Table]:
        """Oldest first. A damaged part is set aside, so that its points are computed again."""
        for path in sorted((self._root / key).glob("[0-9]*.parquet")):
            try:
                yield read_table(path)
            except DamagedFileError:
                logging.getLogger(__name__).warning("%s is damaged; its points count as not computed.", path)
                path.replace(path.with_suffix(".damaged"))
