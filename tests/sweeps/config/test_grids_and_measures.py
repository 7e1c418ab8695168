"""Listed points, scaled sizes, a measure's own settings, the limit on failures, and provenance."""

import json
import math
from importlib import metadata

import numpy as np
import pytest
import yaml

import permmix as pm
import sweeps
from sweeps.config.compose import compose_settings


def points(*overrides):
    (settings,) = compose_settings(overrides)
    sizes, ns = settings.grid.at(np.arange(len(settings.grid)))
    return list(zip(sizes.tolist(), ns.tolist(), strict=True))


def test_listed_points_are_the_only_ones():
    assert points("grid.points=[[3,1e4],[2,100],[2.0,100]]") == [(2, 100), (3, 10**4)]


def test_a_scale_applies_to_listed_points():
    assert points("grid.points=[[2,100],[3,1e4]]", "grid.scale.n=-0.5") == [(0.03, 10**4), (0.2, 100)]


def test_other_points_or_another_scale_give_another_name():
    grids = (
        ["grid.points=[[2,100]]"],
        ["grid.points=[[3,100]]"],
        ["grid.points=[[2,100]]", "grid.scale.n=0.1"],
    )
    assert len({compose_settings(grid)[0].name for grid in grids}) == 3


def test_estimators_listed_with_settings_keep_their_default_ns():
    (settings,) = compose_settings(["measures=[{name:estimators,rtol:0.5}]"])
    assert (settings.grid.largest_n, settings.record()["estimators"]["rtol"]) == (10**4, 0.5)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("grid.points=[2,100]", "list of pairs"),
        ("grid.points=[[100,2.5]]", "An n in grid.points must be a whole"),
        ("grid.points=[[0,10]]", "must be positive"),
        ("grid.points=[[1,10]] grid.n=10", "Leave out grid.n"),
        ("grid.points=[[1,10]] refine.rounds=1", "allows no others"),
        ("grid.scale.n=1000", "grid.scale gives the size inf"),
        ("grid.scale=0.5", "grid.scale is a group"),
        ("measures=[{k:1}]", "has no name"),
        ("measures=[{name:spectrum,k:1}]", "one point and k"),
        ("measures=[{name:regret,rtoll:1}]", "Did you mean regret.rtol"),
        ("measures=[regret,{name:regret,rtol:1}]", "twice"),
        ("limits.failures=0", "at least 1"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(overrides, cause):
    with pytest.raises(ValueError, match=cause):
        compose_settings(overrides.split())


def test_a_refined_scaled_sweep_keeps_true_sizes_is_drawn_against_c_and_records_its_versions(folder):
    scaled = ("grid.size=[0.3,0.7]", "grid.scale.log_n=0.5", "refine.rounds=1")
    folder.sweep("measures=[bounds]", "report.enabled=false", *scaled)
    table = folder.table()
    for row in table.to_pylist():
        assert row["size"] == pytest.approx(row["scaled_size"] * math.sqrt(math.log(row["n"])), rel=1e-11)
    assert sorted(table["scaled_size"].to_pylist()) == [0.3, 0.3, 0.458257569, 0.458257569, 0.7, 0.7]
    ax = sweeps.plot.bracket(table, n=100)
    assert {x for line in ax.lines for x in line.get_xdata()} == {0.3, 0.458257569, 0.7}

    provenance = json.loads(table.schema.metadata[b"permmix.provenance"])
    versions = {name: metadata.version(name) for name in ("numba", "numpy", "scipy")}
    assert provenance["versions"] == versions | {"permmix": pm.__version__}
    assert yaml.safe_load((folder.path / "results/s/settings.yaml").read_text())["provenance"] == provenance
    (folder.path / "results/s/results.parquet").unlink()
    assert folder.table().equals(table)  # rebuilt from the manifest and the cache


def test_a_measures_settings_are_axes_and_columns(folder):
    folder.write("mine.py", "def f(point, k, names='x'): return {'y': k * point.size}")
    folder.sweep("measures=[{name:mine.f,k:[1,3],names:a.b}]", "grid.size=2", "grid.n=10")
    found = folder.table().select(["mine_f_k", "mine_f_names", "y"]).to_pydict()
    assert found == {"mine_f_k": [1, 3], "mine_f_names": ["a.b", "a.b"], "y": [2.0, 6.0]}


def test_each_kind_of_failure_is_shown_once_and_the_limit_stops_the_sweep(folder):
    source = """
        def f(point):
            if point.size == 3:
                raise KeyError("rare")
            raise ValueError(f"bad {point.size}")
    """
    folder.write("mine.py", source)
    said = folder.sweep(
        "measures=[mine.f]", "grid.size=lin:1:200:200", "grid.n=10", "limits.failures=5", status=2
    )
    shown = [line for line in said.splitlines() if line.startswith("mine.f failed at")]
    assert [line.split(": ")[1] for line in shown] == ["ValueError", "KeyError"]
    assert "limits.failures=5" in said
    assert folder.table()["status"].to_pylist() == ["failed"] * 5
