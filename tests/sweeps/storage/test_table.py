"""What measures return, through Parquet and into the table."""

import math
from itertools import permutations
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sweeps
from permmix.results import Bracket, Estimate
from sweeps.errors import SweepError
from sweeps.measures.columns import Rows
from sweeps.plan.grid import Grid
from sweeps.storage.cache import Cache
from sweeps.storage.files import FORMAT_KEY, to_parquet, write_file
from sweeps.storage.results import Manifest, Variant, assemble, missing_results

LABELS = {"family": "poisson", "design": "uniform", "design_atoms": 3, "seed": 0}


def manifest(points, *measures):
    variant = Variant(LABELS, {name: name for name in measures})
    return Manifest({}, Grid.parse(list(range(1, points + 1)), 10), [variant])


def store(cache, measure, results):
    rows = Rows()
    for size, returned in results.items():
        (rows.add_failure if isinstance(returned, str) else rows.add)(float(size), 10, returned)
    cache.add(measure, rows.tables())


def table_of(folder, *returned):
    store(Cache(folder), "m", dict(enumerate(returned, 1)))
    return assemble(manifest(len(returned), "m"), Cache(folder))


def test_numpy_values_and_result_types_become_plain_columns(tmp_path):
    returned = {
        "f": np.longdouble(0.5),
        "i": np.uint8(3),
        "b": np.True_,
        "zero_d": np.array(2.0),
        "t": (1, np.float64(2.5)),
    }
    returned |= {
        "matrix": np.array([[np.float32(1), 0], [0, 1]], dtype=object),
        "e": Estimate(1, 0, "sum", "exact"),
        "k": Bracket(1, math.inf),
        "nan": np.nan,
    }
    (row,) = table_of(tmp_path, returned).to_pylist()
    assert math.isnan(row.pop("nan"))
    assert row == {
        **{"family": "poisson", "design": "uniform", "design_atoms": 3, "size": 1.0, "n": 10, "seed": 0},
        **{"status": "ok", "failure": None, "f": 0.5, "i": 3, "b": True, "zero_d": 2.0, "t": [1.0, 2.5]},
        **{"matrix": [[1, 0], [0, 1]], "e": 1.0, "e_error": 0.0, "e_kind": "exact", "e_method": "sum"},
        **{"k_lower": 1.0, "k_upper": math.inf, "k_proven": True},
    }


def test_compatible_types_widen_and_absent_columns_are_null(tmp_path):
    table = table_of(
        tmp_path, {"x": 1, "v": []}, {"x": 2.5, "v": [1]}, {"x": None, "v": [0.5], "late": "a"}, {}
    )
    assert table.select(["x", "v", "late", "status"]).to_pydict() == {
        "x": [1.0, 2.5, None, None],
        "v": [[], [1.0], [0.5], None],
        "late": [None, None, "a", None],
        "status": ["ok"] * 4,
    }


@pytest.mark.parametrize("later", [None, 1.5, 7, True, "text", [], [None], [1.5], [[1], []]])
@pytest.mark.parametrize("first", [0, 1])
def test_a_column_of_nothing_but_none_is_read_merged_and_joined_with_any_type(tmp_path, later, first):
    values = [[None, later][(size + first) % 2] for size in range(24)]
    for size, value in enumerate(values, 1):
        store(Cache(tmp_path), "m", {size: {"x": value, "never": None}})
    compact(tmp_path)
    assert len(Cache(tmp_path).parts("m")) <= 2
    write_file(tmp_path / "results.parquet", to_parquet(assemble(manifest(24, "m"), Cache(tmp_path))))
    table = sweeps.load(tmp_path)
    assert table.select(["x", "never", "status"]).to_pylist() == [
        {"x": value, "never": None, "status": "ok"} for value in values
    ]


@pytest.mark.parametrize("empty", [[], [None], [[]], [[None]]])
def test_a_list_of_nothing_but_none_joins_a_list_of_numbers(tmp_path, empty):
    table = table_of(tmp_path, {"x": empty}, {"x": [[1.5]]}, {"x": None})
    assert table["x"].to_pylist() == [empty, [[1.5]], None]


@pytest.mark.parametrize("order", list(permutations([1, 2, 3])))
def test_a_clash_of_types_fails_the_same_points_in_any_order_of_arrival(tmp_path, order):
    values = {1: 0.5, 2: "text", 3: 7}
    for size in order:
        store(Cache(tmp_path), "m", {size: {"x": values[size]}})
    table = assemble(manifest(3, "m"), Cache(tmp_path))
    assert table["x"].to_pylist() == [0.5, None, 7.0]
    assert table["failure"].to_pylist() == [
        None,
        "m: the column 'x' is string here but double at an earlier point",
        None,
    ]


@pytest.mark.parametrize("column", ["n", "status", "design_atoms", "x"])
def test_a_measure_cannot_overwrite_a_column(tmp_path, column):
    store(Cache(tmp_path), "first", {1: {"x": 1.0}})
    store(Cache(tmp_path), "second", {1: {column: 99}})
    (row,) = assemble(manifest(1, "first", "second"), Cache(tmp_path)).to_pylist()
    assert (row["n"], row["x"], row["design_atoms"], row["status"]) == (10, 1.0, 3, "failed")
    assert f"second: the table already has a column {column!r}" in row["failure"]


@pytest.mark.parametrize(
    "value",
    [
        1j,
        {"a": 1},
        [1, "a"],
        [{"a": 1}],
        2**70,
        object(),
        {1},
        np.array([1j]),
        "\ud800",
        np.datetime64(1, "ns"),
    ],
)
def test_a_value_that_a_table_cannot_hold_is_refused_by_column(value):
    with pytest.raises(TypeError, match="the column 'odd'"):
        Rows().add(1.0, 10, {"odd": value})


@pytest.mark.parametrize("returned", [None, 1.0, {1: 1}, {"_n": 1}, {"k": Bracket(0, 1), "k_lower": 0}])
def test_only_a_dict_of_distinct_names_is_a_result(returned):
    with pytest.raises(TypeError):
        Rows().add(1.0, 10, returned)


def test_a_success_beats_any_failure_and_no_point_is_doubled(tmp_path):
    cache = Cache(tmp_path)
    store(cache, "m", {1: "old", 2: "old", 3: {"x": 3}, 9: {"off_grid": 1}})
    store(cache, "m", {1: {"x": 1}, 2: "new", 3: "new"})
    store(cache, "m", {1: {"x": 1}})
    table = assemble(manifest(4, "m"), cache)
    assert table.select(["x", "failure"]).to_pydict() == {
        "x": [1, None, 3],
        "failure": [None, "m: new", None],
    }
    assert "off_grid" not in table.column_names
    assert missing_results(manifest(4, "m"), cache)[0, :, 0].tolist() == [False, True, False, True]


def test_a_truncated_part_counts_as_missing(tmp_path, caplog):
    table_of(tmp_path, {"x": 1})
    (part,) = tmp_path.rglob("*.parquet")
    part.write_bytes(part.read_bytes()[:-20])
    assert missing_results(manifest(1, "m"), Cache(tmp_path)).all()
    assert "damaged" in caplog.text


def test_a_later_format_is_refused_and_not_misread(tmp_path):
    pq.write_table(pa.table({"x": [1]}, metadata={FORMAT_KEY: "3"}), tmp_path / "results.parquet")
    with pytest.raises(SweepError, match="format version 3"):
        sweeps.load(tmp_path)


def scattered(folder):
    """Many parts of three types, with a repeated point, an old failure and a new one."""
    for size in range(1, 31):
        store(Cache(folder), "m", {size: {"x": size if size % 2 else size + 0.5}, 31: f"failure {size}"})
    store(Cache(folder), "m", {1: {"x": 1}, 2: "late"})
    return assemble(manifest(31, "m"), Cache(folder))


def compact(folder):
    cache = Cache(folder)
    cache.parts("m")
    cache.compact()


def test_compaction_keeps_the_table_in_few_parts(tmp_path):
    before = scattered(tmp_path)
    compact(tmp_path)
    assert sorted(map(len, Cache(tmp_path).parts("m"))) == [2, 15, 15]
    assert assemble(manifest(31, "m"), Cache(tmp_path)).equals(before)
    assert before["failure"][30].as_py() == "m: failure 30"


@pytest.mark.parametrize("steps", [0, 1, 2, 3, 30])
def test_compaction_cut_short_loses_and_doubles_nothing(tmp_path, monkeypatch, steps):
    before, unlink, calls = scattered(tmp_path), Path.unlink, iter(range(steps))

    def dying(path, missing_ok):  # Each write ends in an unlink too.
        next(calls)
        unlink(path, missing_ok)

    monkeypatch.setattr(Path, "unlink", dying)
    with pytest.raises(StopIteration):
        compact(tmp_path)
    assert assemble(manifest(31, "m"), Cache(tmp_path)).equals(before)


def test_a_reader_overtaken_by_compaction_still_sees_every_row(tmp_path, monkeypatch):
    before, glob = scattered(tmp_path), Path.glob

    def overtaken(path, pattern):
        listed = list(glob(path, pattern))
        monkeypatch.undo()
        compact(tmp_path)
        return listed

    monkeypatch.setattr(Path, "glob", overtaken)
    assert assemble(manifest(31, "m"), Cache(tmp_path)).equals(before)


@pytest.mark.parametrize("name", ["finished", "interrupted"])
def test_a_store_of_version_1_opens_whole(name):
    """The store is frozen: if this fails, fix the reader."""
    table = sweeps.load(Path(__file__).parent / "store_v1" / name)
    assert table.to_pylist() == [
        {"family": "poisson", "design": "uniform", "design_atoms": 3, "size": size, "n": n, "seed": seed}
        | (
            {"status": "ok", "failure": None, "x": size * n, "v": [[size], [n]], "text": "θ"}
            if (size, n) != (2, 10)
            else {"status": "failed", "failure": "mine.f: ValueError: no (mine.py, line 3)"}
            | dict.fromkeys(["x", "v", "text"])
        )
        for seed in (0, 1)
        for size, n in [(1, 10), (1, 10**12), (1.5, 10), (2, 10), (2, 10**12)]
    ]


@pytest.mark.parametrize("name", ["finished", "interrupted"])
def test_a_store_of_version_2_opens_whole(name):
    """The store is frozen. Its cache also holds later results, read from another factor.txt, to leave out."""
    table = sweeps.load(Path(__file__).parent / "store_v2" / name)
    assert table.select(["size", "n", "status", "x"]).to_pylist() == [
        {"size": size, "n": 10, "status": "ok", "x": 2 * size} for size in (1, 2)
    ]
    assert table.schema.field("x").metadata == {b"permmix.measure": b"mine.f"}
    assert table.schema.field("seed").metadata == {b"permmix.role": b"setting"}
