"""Settings as axes, refining, dry runs and the report's upkeep, through the command."""

import re
import shutil
from pathlib import Path

import pyarrow.compute as pc

import sweeps
from sweeps.config.hydra_config import CONF

MEASURES = """
    import time

    def atoms(point):
        return {"atoms": len(point.mixture.counts), "draw": point.rng.random()}

    def naps(point):
        time.sleep(0.01)
        return {}
"""


def copy_of_sweeps(folder):
    """In the working folder, where it hides the real one and can be edited."""
    shutil.copytree(CONF, folder.path / "conf")
    return shutil.copytree(Path(sweeps.__file__).parent, folder.path / "sweeps")


def test_axes_give_the_rows_of_their_separate_sweeps(folder):
    folder.write("mine.py", MEASURES)
    grid = ("measures=[mine.atoms]", "grid.size=1", "grid.n=[10,100]")
    folder.sweep(*grid, "design=[two_point,random]", "design.atoms=[4,3]", "seed=lin:0:1:2")
    rows = folder.table().to_pylist()
    assert [(row["design"], row["design_atoms"], row["atoms"], row["seed"], row["n"]) for row in rows] == [
        (*design, seed, n)
        for design in [("two_point", None, 2), ("random", 3, 3), ("random", 4, 4)]
        for seed in (0, 1)
        for n in (10, 100)
    ]
    assert len({row["draw"] for row in rows}) == 12
    assert "2 reused" in folder.sweep(*grid, "design=random", "design.atoms=4", "seed=1")
    assert folder.table().to_pylist() == rows[-2:]


def test_designs_listed_in_a_file_keep_their_own_defaults(folder):
    folder.write("mine.py", MEASURES)
    for names, atoms in (("uniform, random, clusters", [64, 16, 4]), ("two_point", [2])):
        folder.write("study.yaml", f"defaults: [sweep, _self_]\ndesign: {{name: [{names}]}}")
        folder.sweep(
            "--config-dir=.", "--config-name=study", "measures=[mine.atoms]", "grid.size=1", "grid.n=1000"
        )
        table = folder.table().to_pydict()
        assert table.get("design_atoms", table["atoms"]) == atoms


def test_a_familys_settings_may_be_lists_or_of_mixed_types(folder):
    folder.write(
        "mine.py", "import permmix as pm\ndef line(size, w): return pm.Interval(pm.Gaussian(), 0, size)"
    )
    family = ("family.name=mine.line", "+family.w=[1,auto,[0.3,0.7],{a:1}]")
    folder.sweep(
        *family, "measures=[spectrum]", "design=two_point", "grid.size=1", "grid.n=10", "report.enabled=true"
    )
    assert folder.table()["family_w"].to_pylist() == ["1", '"auto"', "[0.3, 0.7]", '{"a": 1}']


def test_a_measure_inside_the_package_is_followed_too(folder):
    copy_of_sweeps(folder)
    for value in (1, 222):
        folder.write("sweeps/mine.py", f"def f(point): return {{'v': {value}}}")
        folder.sweep("measures=[sweeps.mine.f]", "grid.size=1", "grid.n=10")
        assert folder.table()["v"].to_pylist() == [value]


def test_bounds_is_computed_once_for_all_variants(folder):
    folder.sweep(
        "measures=[bounds,regret]",
        "design=two_point",
        "seed=[0,1]",
        "regret.rtol=[0.1,0.2]",
        "report.enabled=false",
        "grid.size=1",
        "grid.n=10",
    )
    table = folder.table().to_pydict()
    assert (table["regret_rtol"], table["seed"]) == ([0.1, 0.2] * 2, [0, 0, 1, 1])
    assert len(set(table["worst_lower"])) == 1
    stored = [sweeps.load(part) for part in folder.path.glob("results/cache/bounds-*/*.parquet")]
    assert sum(map(len, stored)) == 1


def test_refined_points_show_mid_sweep_and_replay_from_the_cache(folder):
    source = """
        def stops(point):
            if point.size not in (1, 8) and flag("stop"):
                raise ValueError("not yet")
            return {}
    """
    folder.write("mine.py", source, flags=True)
    folder.write("stop.flag", "")
    sweep = ("measures=[bounds,mine.stops]", "grid.size=[1,8]", "grid.n=100", "refine.rounds=2")
    folder.sweep(*sweep, status=1)
    (folder.path / "stop.flag").unlink()
    assert "2 reused" in folder.sweep(*sweep)
    table = folder.table()
    assert len(table) > 3
    assert table["size"].to_pylist() == sorted(set(table["size"].to_pylist()))
    assert pc.all(pc.greater(table["worst_lower"], 0)).as_py()
    (folder.path / "results/s/results.parquet").unlink()
    assert folder.table().equals(table)
    assert f"{len(table)} reused, 0 computed" in folder.sweep(*sweep)


def test_a_dry_run_counts_and_estimates_and_stores_nothing(folder):
    folder.write("mine.py", MEASURES)
    folder.sweep("measures=[mine.naps]")
    before = sorted(folder.path.rglob("*"))
    out = folder.sweep("measures=[mine.naps]", "grid.size=lin:1:500:500", "dry_run=true", "name=dry")
    assert "1,000 points: 996 new, 4 cached." in out
    assert float(re.search(r"about (\S+) s on one core", out)[1]) >= 9.9
    assert sorted(folder.path.rglob("*")) == before


def test_a_report_is_redrawn_only_if_edited_and_one_that_raises_costs_no_table(folder):
    folder.write("mine.py", MEASURES)
    sweep, page = ("measures=[mine.naps]", "report.enabled=true"), folder.path / "results/s/report.html"
    report = copy_of_sweeps(folder) / "report/__init__.py"
    folder.sweep(*sweep)
    drawn = page.stat().st_mtime_ns
    folder.sweep(*sweep)
    assert page.stat().st_mtime_ns == drawn
    report.write_text(report.read_text() + "\ndef build_report(*_):\n    raise ValueError('no ink')\n")
    out = folder.sweep(*sweep, status=2)
    assert "4 reused" in out
    assert "report could not be drawn (ValueError: no ink)" in out
    assert len(sweeps.load(folder.path / "results/s/results.parquet")) == 4
    assert page.stat().st_mtime_ns == drawn  # It is still the report of this table.
