"""An object in S3, behind the few methods of `pathlib.Path` that the store uses."""

import os
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from pyarrow import fs

from sweeps.errors import SweepError
from sweeps.redaction import redact


@dataclass(frozen=True)
class S3Path:
    """A key in a bucket. Its methods mean what those of `pathlib.Path` do."""

    filesystem: Any
    key: PurePosixPath  # starts with the bucket

    @classmethod
    def parse(cls, url: str) -> "S3Path":
        """The path for an `s3://` URL, whose query may hold pyarrow's options."""
        if "endpoint_override=" in url or "AWS_ENDPOINT_URL" in os.environ:
            # Else the client asks Amazon's metadata address for a region and keys.
            os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        try:
            filesystem, key = fs.FileSystem.from_uri(quote(url, safe="%/:@?&=+"))
        except (pa.ArrowException, OSError) as error:
            raise SweepError(redact(f"Cannot open {url}: {error}")) from None
        if not key:
            raise SweepError("Name a bucket, as in s3://BUCKET/FOLDER.")
        return cls(filesystem, PurePosixPath(key))

    def __str__(self) -> str:
        return f"s3://{self.key}"

    def __hash__(self) -> int:
        return hash(self.key)

    def __truediv__(self, name: str) -> "S3Path":
        return replace(self, key=self.key / name)

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def parent(self) -> "S3Path":
        return replace(self, key=self.key.parent)

    def resolve(self) -> "S3Path":
        return self

    def is_file(self) -> bool:
        return bool(self._file_info(str(self.key)).is_file)

    def glob(self, pattern: str) -> list["S3Path"]:
        entries = self._file_info(fs.FileSelector(str(self.key), allow_not_found=True))
        return [self / info.base_name for info in entries if PurePosixPath(info.base_name).match(pattern)]

    def read_bytes(self) -> bytes:
        with self.filesystem.open_input_file(str(self.key)) as file:
            return bytes(file.read())

    def write_bytes(self, content: bytes | pa.Buffer) -> None:
        """Upload an object in one write. An exception between two writes would publish a short one."""
        # With its type recorded, a browser shows a page in place of downloading it.
        metadata = {"Content-Type": "text/html"} if self.key.suffix == ".html" else None
        with self.filesystem.open_output_stream(str(self.key), compression=None, metadata=metadata) as stream:
            stream.write(content)

    def unlink(self, missing_ok: bool = False) -> None:
        try:
            self.filesystem.delete_file(str(self.key))
        except FileNotFoundError:
            if not missing_ok:
                raise

    def _file_info(self, wanted: str | fs.FileSelector) -> Any:
        try:
            return self.filesystem.get_file_info(wanted)
        except OSError as error:
            cause = " ".join(str(error).rpartition("AWS Error ")[2].split())
            raise SweepError(
                redact(f"Cannot reach {self}. Check the keys and the endpoint: {cause}")
            ) from None


AnyPath = Path | S3Path


def parse_path(text: str) -> AnyPath:
    """A path on disk or in S3, from what a user typed."""
    return S3Path.parse(text) if text.startswith("s3://") else Path(text).expanduser()


def display_path(place: AnyPath) -> str:
    """A path as messages show it: relative, if it is inside the working folder."""
    inside = isinstance(place, Path) and place.is_relative_to(Path.cwd())
    return os.path.relpath(str(place)) if inside else str(place)
