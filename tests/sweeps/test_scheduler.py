"""The scheduler, over a back end that only pretends to spend time."""

import numpy as np

from sweeps.execution.batch import MAX_SECONDS, Batch, Outcome
from sweeps.execution.scheduler import schedule
from sweeps.grid import Grid
from sweeps.job import Job
from sweeps.point import Case, Choice


class Clockwork:
    slots = 3

    def __init__(self, cost):
        self.cost, self.waiting, self.batches, self.finished = cost, [], [], []

    def submit(self, batch):
        self.waiting.append(batch)
        self.batches.append(batch)
        assert len(self.waiting) <= self.slots

    def collect(self):
        batch = self.waiting.pop(len(self.batches) % len(self.waiting))
        elapsed = np.cumsum(self.cost(batch.sizes))
        done = min(len(batch), int((elapsed <= MAX_SECONDS).sum()) + 1)
        self.finished += zip(batch.sizes[:done], batch.ns[:done], strict=True)
        return [(batch, Outcome(done, elapsed[done - 1], []))]


def run(measure, grid, missing, cost):
    job = Job(Case(Choice("poisson"), Choice("two_point"), 0), (Choice(measure),), ("",))
    backend = Clockwork(cost)
    list(schedule([Batch(job, *grid.at(np.arange(len(grid))), missing[:, None])[missing]], backend))
    return backend


def test_each_missing_point_is_done_once_when_costs_jump():
    grid = Grid.parse("lin:1:100:100", "lin:2:51:50")
    missing = np.random.default_rng(0).random(len(grid)) < 0.7
    backend = run("spectrum", grid, missing, lambda sizes: np.where(sizes % 17 == 0, 60, 1e-3))
    assert sorted(backend.finished) == list(zip(*grid.at(np.flatnonzero(missing)), strict=True))


def test_cheap_points_travel_together_and_dear_ones_alone():
    grid = Grid.parse("lin:1:100:100", "lin:2:101:100")
    everything = np.ones(len(grid), dtype=bool)
    assert len(run("spectrum", grid, everything, lambda sizes: 0 * sizes + 1e-3).batches) < 60
    assert len(run("spectrum", grid, everything, lambda sizes: 0 * sizes + 1).batches) == len(grid)


def test_points_that_share_work_stay_in_one_batch():
    grid = Grid.parse("lin:1:40:40", "log:10:1e12:12")
    backend = run("bounds", grid, np.ones(len(grid), dtype=bool), lambda sizes: 0 * sizes + 0.03)
    assert all(len(batch) % 12 == 0 for batch in backend.batches)
