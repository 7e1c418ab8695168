"""Which curves and metrics a table gets."""

import itertools
import json
import math

import pyarrow as pa
import pytest

from sweeps.config.compose import compose_settings
from sweeps.storage.files import to_parquet
from sweeps.storage.results import SETTINGS_KEY
from sweeps.tracking.describe import MAX_CURVES, describe
from sweeps.tracking.folders import Contents
from sweeps.tracking.params import sweep_params

SETTINGS = {
    "family": {"name": "poisson"},
    "design": {"name": ["uniform", "two_point"], "atoms": 64},
    "seed": 0,
    "measures": ["bounds", "mine.f"],
}


def run_of(
    measure, designs=("uniform",), seeds=(0,), sizes=(1.0, 2.0, 4.0), ns=(100,), planned=None, **files
):
    rows = []
    for design, seed, size, n in itertools.product(designs, seeds, sizes, ns):
        row = {"family": "poisson", "design": design, "size": size, "n": n, "seed": seed}
        row |= {"design_atoms": 64 if design == "uniform" else None, "status": "ok", "failure": None}
        rows.append(row | measure(row))
    table = pa.Table.from_pylist(rows, metadata={SETTINGS_KEY: json.dumps(SETTINGS)})
    tables = {"results": table} | {name: pa.table(columns) for name, columns in files.items()}
    contents = {f"{name}.parquet": to_parquet(t).to_pybytes() for name, t in tables.items()}
    return describe(Contents("s", contents, planned))


def series(metrics):
    found = {}
    for key, value, _ in sorted(metrics, key=lambda metric: metric[2]):
        found.setdefault(key, []).append(None if math.isnan(value) else value)
    return found


def test_every_result_has_a_curve_wherever_it_stands_and_the_workings_have_none():
    results = [f"x{i}" for i in range(60)] + ["regret_gap", "npmle_vs_pi", "bound_of_mine", "rate_of_mine"]
    others = {"bound_series": 1.0, "rate_finite": 1.0, "label": "text", "atoms": [1.0], "worst_proven": False}
    (curve,) = run_of(lambda row: others | dict.fromkeys(results, row["size"])).curves
    found = series(curve.metrics)
    assert found.keys() == {*results, "worst_proven", "size", "log10_size", "log10_regret_gap"}
    assert found["npmle_vs_pi"] == found["size"] == [1, 2, 4]
    assert found["worst_proven"] == [0, 0, 0]


def test_no_value_outlasts_its_size():
    def measure(row):
        last = row["size"] == 4
        return {
            "a": math.inf if last else 1.0,
            "b": None if last else 1,
            "regret_gap": -1.0 if last else 10.0,
        }

    found = series(run_of(measure).curves[0].metrics)
    assert found["a"] == found["b"] == found["log10_regret_gap"] == [1, 1, None]


def test_columns_whose_names_mlflow_refuses_stay_apart():
    found = series(run_of(lambda row: {"a+b": 1, "a_b": 2, "a*b": 3, "χ": 4}).curves[0].metrics)
    assert {key: found[key][0] for key in ("a_b", "a_b_", "a_b__", "χ")} == {
        "a_b": 2,
        "a_b_": 1,
        "a_b__": 3,
        "χ": 4,
    }


def test_each_design_has_curves_that_name_it_after_their_n():
    run = run_of(lambda row: {"x": len(row["design"])}, designs=("uniform", "two_point"), ns=(12345, 10**6))
    assert [(curve.name, curve.params.get("design.atoms")) for curve in run.curves] == [
        ("n=12345 uniform (s)", "64"),
        ("n=1e6 uniform (s)", "64"),
        ("n=12345 two_point (s)", "n/a"),
        ("n=1e6 two_point (s)", "n/a"),
    ]
    for curve in run.curves:
        assert series(curve.metrics)["x"] == [len(curve.params["design"])] * 3


@pytest.mark.parametrize(
    "overrides",
    [
        ["design=two_point", "family=binomial", "measures=[bounds]", "refine.rounds=1"],
        ["family=gaussian_ball", "measures=[spectrum]", "grid.size=1", "grid.n=10", "grid.scale.log_n=0.5"],
        ["family=poisson_range", "measures=[estimators]", "grid.points=[[1,10]]"],
    ],
)
def test_no_run_lacks_a_number_that_another_has(overrides):
    """MLflow's parallel-coordinates plot would invent one."""
    usual, other = (sweep_params(compose_settings(each)[0].record()) for each in ([], overrides))
    unshared = [(usual | other)[key] for key in usual.keys() ^ other.keys()]
    assert not any(value[0].isdigit() for value in unshared)


def test_a_large_sweep_keeps_every_design_and_its_ends_and_says_what_is_left_out():
    run = run_of(lambda row: {"x": 1}, ("uniform", "two_point"), seeds=range(60), sizes=(1.0,), ns=(10, 100))
    assert len({curve.name for curve in run.curves}) == MAX_CURVES
    assert {curve.params["design"] for curve in run.curves} == {"uniform", "two_point"}
    assert f"{MAX_CURVES} of the table's 240 curves" in run.note
    sizes = series(run_of(lambda row: {"x": 1}, sizes=map(float, range(1, 301))).curves[0].metrics)["size"]
    assert (len(sizes), sizes[0], sizes[-1]) == (100, 1, 300)


def test_a_curve_with_failed_or_missing_points_is_not_called_finished():
    def measure(row):
        return {"x": None, "status": "failed"} if (row["size"], row["n"]) == (2, 10) else {"x": 1}

    with_failure, whole = run_of(measure, ns=(10, 100)).curves
    assert (with_failure.status, whole.status) == ("FAILED", "FINISHED")
    assert "1 of 3 points failed" in with_failure.note
    assert "failed" not in whole.note
    (unfinished,) = run_of(measure, planned=5).curves
    assert unfinished.status == "KILLED"
    assert "Unfinished" in unfinished.note


def test_unproven_and_one_sided_values_are_named_in_the_runs_that_have_them():
    def measure(row):
        sound = (row["size"], row["n"]) != (2, 10)
        return {"worst_proven": sound, "gap_kind": "exact" if sound else "lower_bound", "mine_proven": 0}

    run = run_of(measure, ns=(10, 100))
    for note in (run.note, run.curves[0].note):
        assert "**Not proven** at some or all points: the bounds on `worst`." in note
        assert "**Only a lower bound** at some or all points: `gap`." in note
    assert "**" not in run.curves[1].note


def test_no_elbow_outlasts_its_n():
    elbows = {"family_dim": [1, 1, 2, 2], "n": [10, 100] * 2, "second_elbow": [3.0, None, 5.0, 6.0]}
    fit = {"family_dim": [1, 2], "exponent": [None, 0.5], "exponent_error": [None, 0.1], "scale": [None, 2.0]}
    found = series(run_of(lambda row: {"x": 1}, elbows=elbows, elbow_fit=fit).report_metrics)
    assert (found["family_dim_1/second_elbow"], found["family_dim_2/second_elbow"]) == ([3, None], [5, 6])
    assert found["family_dim_1/elbow_log10_n"] == pytest.approx([1, 2])
    assert found["family_dim_2/second_elbow_exponent"] == [0.5]
    assert "family_dim_1/second_elbow_exponent" not in found
