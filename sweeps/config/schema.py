"""A sweep's settings once they have been checked, and the name and record that follow from them."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import permmix
from sweeps.execution.supervisor import Limits
from sweeps.measures.point import NamedOptions
from sweeps.plan.axes import summary
from sweeps.plan.fingerprint import digest
from sweeps.plan.grid import Grid
from sweeps.plan.job import Job
from sweeps.storage.s3 import AnyPath


@dataclass(frozen=True)
class Refine:
    """How many rounds of extra points to add, and the relative tolerance to which they place elbows."""

    rounds: int
    tolerance: float


@dataclass(frozen=True)
class Tracking:
    """Whether to log to MLflow, and the server's URL if not to the output folder's database."""

    enabled: bool
    uri: str | None


@dataclass(frozen=True)
class Settings:
    """One sweep, ready to run. docs/sweeps.md says what each setting means."""

    jobs: tuple[Job, ...]  # one for each combination of the settings other than size and n
    grid: Grid
    # The grid's axes as they were typed, which is shorter to show than their values.
    axes: dict[str, Any]
    source: str | None  # the path of design=file
    refine: Refine
    cluster: NamedOptions
    limits: Limits
    dry_run: bool
    output: AnyPath
    given_name: str | None  # None if the sweep is to be named for its settings
    report: bool
    tracking: Tracking

    def record(self) -> dict[str, Any]:
        """The settings that decide the table, laid out as on the command line."""
        cases = [job.case for job in self.jobs]
        record = {
            "family": summary([case.family.as_dict() for case in cases]),
            "design": summary([case.design.as_dict() for case in cases]),
            **summary([{"seed": case.seed} for case in cases]),
            "grid": self.axes,
            "measures": self.measures,
        }
        if self.source:
            record["design"]["path"] = self.source
        for chosen in zip(*(job.measures for job in self.jobs), strict=True):
            if chosen[0].settings:
                record[chosen[0].name] = summary([measure.settings for measure in chosen])
        return record | ({"refine": asdict(self.refine)} if self.refine.rounds else {})

    def provenance(self) -> dict[str, Any]:
        """The versions of permmix and of the libraries behind the numbers, and a digest of the code."""
        code = self.jobs[0].code
        libraries = dict(sorted(library for each in code for library in each.libraries))
        return {
            "versions": {"permmix": permmix.__version__} | libraries,
            "code": digest([each.digest for each in code]),
        }

    @property
    def measures(self) -> list[str]:
        """The measures' names, in the order of their columns."""
        return [measure.name for measure in self.jobs[0].measures]

    @property
    def functions(self) -> list[str]:
        """What workers must be able to import: the measures, the family and any estimators."""
        return [name for code in self.jobs[0].code for name in (code.measure, *code.others)]

    @property
    def suffix(self) -> str:
        """A short digest of the settings that decide the table."""
        grid = [self.grid.sizes.tolist(), self.grid.ns.tolist()]
        if self.grid.extra:
            grid += [self.grid.extra, self.grid.scaled_sizes]
        return digest([self.record() | {"grid": grid}, [job.case.as_dict() for job in self.jobs]])[:8]

    @property
    def name(self) -> str:
        """The name of the sweep's folder in `output`."""
        designs = "+".join(dict.fromkeys(job.case.design.name for job in self.jobs))
        return self.given_name or f"{self.jobs[0].case.family.name}-{designs}-{self.suffix}"

    @property
    def local_output(self) -> Path:
        """Where files go that S3 cannot hold, such as MLflow's database."""
        return self.output if isinstance(self.output, Path) else Path("results").resolve()


@dataclass(frozen=True)
class Experiment:
    """A set of sweeps with one summary."""

    kind: str  # which summary it gets
    name: str  # of its folder, and the start of its sweeps' names
    sweeps: dict[str, Settings]
