"""`mlflow.json`: the list of an output folder's runs, kept outside the database.

It lets a lost database be rebuilt with users' tags and notes. It also tells a rerun that there is nothing to
log, which MLflow would take seconds to load and say.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sweeps.storage.files import FORMAT, check_format, write_file
from sweeps.tracking.client import ARTIFACTS, DATABASE
from sweeps.tracking.records import Record
from sweeps.tracking.runs import LAYOUT, Tags

INDEX = "mlflow.json"


@dataclass
class Index:
    """The contents of `mlflow.json`.

    Attributes
    ----------
    output : Path
        The output folder.
    records : dict of str to Record
        By the run's id.
    experiment_tags : dict
        The experiment's tags, with its description.
    database : list, optional
        The database's path, size and time of change when the records last matched it.
    """

    output: Path
    records: dict[str, Record] = field(default_factory=dict)
    experiment_tags: Tags = field(default_factory=dict)
    database: list[str | int] | None = None

    @classmethod
    def read(cls, output: Path) -> "Index":
        """An empty index if there is no file. Raises ValueError if the file is damaged."""
        try:
            stored = json.loads((output / INDEX).read_bytes())
            check_format(output / INDEX, stored["format"])
            records = {key: Record(**record) for key, record in stored["runs"].items()}
            if not all(key.isalnum() for key in records):  # An id is used as the name of a folder.
                raise ValueError("a run's id is malformed")
            return cls(output, records, stored["experiment_tags"], stored["database"])
        except FileNotFoundError:
            return cls(output)
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{INDEX} is damaged") from error

    def write(self, matches_database: bool = True) -> None:
        self.database = self._database_state() if matches_database else None
        stored = {
            "format": FORMAT,
            "database": self.database,
            "experiment_tags": self.experiment_tags,
            "runs": {key: asdict(record) for key, record in self.records.items()},
        }
        write_file(self.output / INDEX, json.dumps(stored, indent=1).encode(), durable=True)

    def matches_database(self) -> bool:
        """Whether the database is where it was, and nothing has changed it since the index was written."""
        return self.database is not None and self.database == self._database_state()

    def artifacts(self, key: str) -> Path:
        """The folder of a run's artifacts."""
        return self.output / ARTIFACTS / key / "artifacts"

    def find(self, table_digest: str, files_digest: str) -> list[Record]:
        """The runs that have this table and these files, with their artifacts in place."""
        wanted = (LAYOUT, table_digest, files_digest)
        return [
            record
            for key, record in self.records.items()
            if (record.layout, record.table_digest, record.files_digest) == wanted
            and self.artifacts(key).is_dir()
        ]

    def _database_state(self) -> list[str | int] | None:
        path = self.output / DATABASE
        if not path.exists():
            return None
        return [str(path), path.stat().st_size, path.stat().st_mtime_ns]
