"""Writes a run to MLflow once, in place of any earlier run for the same table."""

import colorsys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sweeps.tracking import runs
from sweeps.tracking.records import Record, records_of, search
from sweeps.tracking.runs import Run, Tags

if TYPE_CHECKING:
    from mlflow import MlflowClient


@dataclass(frozen=True)
class Writer:
    """Writes to one experiment.

    Attributes
    ----------
    client, experiment
        As `open_experiment` gives them.
    check_cancelled : callable
        Called before each run is created. If it raises, the open run ends as KILLED.
    """

    client: "MlflowClient"
    experiment: str
    check_cancelled: Callable[[], None] = lambda: None

    def log(self, run: Run, restored: Record | None = None) -> tuple[str, list[str]]:
        """Make `run` the one run of its table. Returns its id, and the ids of the runs that it replaced.

        It replaces a run that was cut short, one with another report, and the run of the same sweep while
        that was unfinished. It takes over their tags and notes, and those of `restored`.
        """
        found = search(self.client, self.experiment, f"tags.{runs.TABLE} = '{run.table_digest}'")
        found += search(self.client, self.experiment, f"tags.{runs.UNFINISHED} = '{run.settings_digest}'")
        earlier = records_of(found)
        key = next((key for key, record in earlier.items() if _is_current(record, run)), None)
        current = earlier.pop(key) if key else None
        sources = [*filter(None, [restored]), *earlier.values()]
        tags = {tag: value for record in sources for tag, value in record.tags.items()}
        if key and current:
            self._log_batch(key, tags=tags | current.tags | run.tags)
        else:
            key = self._create(run, tags | run.tags, sources, restored.start_time if restored else None)
        if run.files_digest and not (current and current.files_digest):
            self._attach(key, run.files)
            self._log_batch(key, metrics=run.report_metrics, tags={runs.FILES: run.files_digest})
        for replaced in earlier:
            self.retire(replaced)
        return key, list(earlier)

    def retire(self, key: str) -> None:
        """Delete a run that another replaces, and mark it so that it is never restored."""
        run = self.client.get_run(key)
        if run.info.lifecycle_stage == "deleted":
            self.client.restore_run(key)  # A deleted run cannot be changed.
        if runs.LOGGED in run.data.tags:
            self.client.delete_tag(key, runs.LOGGED)
        self.delete(key)

    def delete(self, key: str) -> None:
        """Delete a run and its curves as MLflow's page does: they can still be restored."""
        curves = search(self.client, self.experiment, f"tags.`{runs.PARENT}` = '{key}'")
        for run in [*curves, self.client.get_run(key)]:
            if run.info.status == "RUNNING":
                self.client.set_terminated(run.info.run_id, "KILLED")
            self.client.delete_run(run.info.run_id)

    def _create(self, run: Run, tags: Tags, sources: list[Record], start_time: int | None) -> str:
        """Write all that follows from the table alone."""
        shared = {runs.TABLE: run.table_digest, runs.SWEEP: run.name}
        if run.unfinished:
            shared[runs.UNFINISHED] = run.settings_digest
        with self._new_run(run.name, _note(run.note) | tags | shared, run.status, start_time) as key:
            self._log_batch(key, run.params, run.metrics)
            if not run.files_digest:
                self._attach(key, run.files)
            seen = set()
            for index, curve in enumerate(run.curves):
                # The first layout had curves for the first variant alone, and knew them by n.
                names = [curve.name] if curve.params["n"] in seen else [curve.params["n"], curve.name]
                seen.add(curve.params["n"])
                own = _note(curve.note)
                for record in sources:
                    for name in names:
                        own |= record.curve_tags.get(name, {})
                own |= shared | {runs.CURVE: curve.name, runs.PARENT: key, runs.COLOUR: _colour(run, index)}
                # The page lists curves by their start, so no two share one.
                curve_start = start_time + index + 1 if start_time else None
                with self._new_run(curve.name, own, curve.status, curve_start) as nested:
                    self._log_batch(nested, curve.params, curve.metrics)
        self.client.set_tag(key, runs.LOGGED, runs.LAYOUT)
        return key

    @contextmanager
    def _new_run(self, name: str, tags: Tags, status: str, start_time: int | None) -> Iterator[str]:
        self.check_cancelled()
        key = self.client.create_run(self.experiment, start_time, tags, tags.get(runs.NAME, name)).info.run_id
        try:
            yield key
        except BaseException:
            self.client.set_terminated(key, "KILLED")
            raise
        # With an end time, the page would give the time spent logging as the sweep's duration.
        self.client.update_run(key, status)

    def _log_batch(
        self,
        key: str,
        params: dict[str, str] | None = None,
        metrics: Sequence[tuple[str, float, int]] = (),
        tags: Tags | None = None,
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        self.client.log_batch(
            key,
            metrics=[Metric(name, value, now, step) for name, value, step in metrics],
            params=[Param(*item) for item in (params or {}).items()],
            tags=[RunTag(*item) for item in (tags or {}).items()],
        )

    def _attach(self, key: str, files: dict[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in files.items():
                Path(scratch, name).write_bytes(content)
            self.client.log_artifacts(key, scratch)


def _is_current(record: Record, run: Run) -> bool:
    """Whether the logged run is this one, or lacks only its report."""
    same_files = None in (record.files_digest, run.files_digest) or record.files_digest == run.files_digest
    return record.layout == runs.LAYOUT and record.table_digest == run.table_digest and same_files


def _colour(run: Run, index: int) -> str:
    """Hues a golden angle apart. The page's own choice is random, and often gives two curves the same one."""
    hue = (int(run.table_digest[:4], 16) / 2**16 + 0.382 * index) % 1
    return "#" + bytes(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.8, 0.75)).hex()


def _note(text: str) -> Tags:
    return {runs.NOTE: text + runs.NOTE_MARK} if text else {}
