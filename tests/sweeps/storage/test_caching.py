"""The command, run again and again as a user would."""

import os
import py_compile
import shutil
import signal
import time
from pathlib import Path

import permmix

SERIAL = ("cluster=serial", "tracking.enabled=false", "report.enabled=false", "grid.size=1")
MEASURES = """
    import helper

    def scaled(point):
        print("called scaled")
        return {"scaled": helper.FACTOR * point.size, "draw": point.rng.random()}

    def fragile(point):
        print("called fragile")
        if point.size == 2 and flag("broken"):
            raise RuntimeError("no luck")
        return {"fragile": point.n}
"""


def with_measures(folder):
    folder.write("mine.py", MEASURES, flags=True)
    folder.write("helper.py", "FACTOR = 2")


def test_only_new_points_and_new_measures_are_computed(folder):
    with_measures(folder)
    assert "0 reused, 4 computed, 0 failed" in folder.sweep("measures=[mine.scaled]")
    narrow = folder.table().to_pylist()
    out = folder.sweep("measures=[mine.scaled,mine.fragile]", "grid.size=[2.0,0.5,1]")
    assert (out.count("called scaled"), out.count("called fragile")) == (2, 6)
    assert folder.table().drop_columns("fragile").to_pylist()[2:] == narrow
    assert "4 reused, 0 computed" in folder.sweep("measures=[mine.scaled]")
    assert folder.table().to_pylist() == narrow


def test_draws_depend_on_the_point_and_the_seed_alone(folder):
    with_measures(folder)
    folder.sweep("--multirun", "measures=[mine.scaled]", "seed=0,1", "name=s${seed}")
    draws = [folder.table(name)["draw"].to_pylist() for name in ("s0", "s1")]
    assert len({*draws[0], *draws[1]}) == 8
    shutil.rmtree(folder.path / "results")
    folder.sweep("measures=[mine.fragile,mine.scaled]", "grid.size=2", "grid.n=100")
    assert folder.table()["draw"].to_pylist() == draws[0][3:]
    out = folder.sweep("measures=[mine.scaled]", "grid.size=2", "grid.n=100", "seed=1")
    assert "earlier results of mine.scaled are not reused: the setting seed changed." in out


def test_an_edit_to_a_helper_or_to_permmix_is_never_served_old_numbers(folder):
    with_measures(folder)
    shutil.copytree(Path(permmix.__file__).parent, folder.path / "permmix")
    folder.sweep("measures=[mine.scaled]")
    folder.write("helper.py", "FACTOR = 3")
    folder.sweep("measures=[mine.scaled]")
    assert folder.table()["scaled"].to_pylist() == [3, 3, 6, 6]
    with open(folder.path / "permmix/results.py", "a") as file:
        file.write("Estimate.edited = True\n")
    assert "0 reused, 4 computed" in folder.sweep("measures=[mine.scaled]")


def test_compiled_copies_of_edited_code_are_not_run(folder):
    source = """
        import numba
        from helper import FACTOR

        @numba.njit(cache=True)
        def kernel(x):
            return FACTOR * x

        def scaled(point):
            return {"scaled": kernel(point.size)}
    """
    folder.write("mine.py", source)
    for factor in (2, 3):
        folder.write("helper.py", f"FACTOR = {factor}")
        os.utime(folder.path / "helper.py", (1e9, 1e9))
        if factor == 2:
            py_compile.compile(folder.path / "helper.py")
        folder.sweep("measures=[mine.scaled]", "grid.size=1", "grid.n=10")
        assert folder.table()["scaled"].to_pylist() == [factor]


def test_a_folder_with_the_users_own_files_is_left_alone(folder):
    with_measures(folder)
    folder.write("results/s/regret.pdf", "mine")
    assert "regret.pdf would be replaced" in folder.sweep("measures=[mine.scaled]", status=2)
    (folder.path / "results/s/regret.pdf").rename(folder.path / "results/s/log.txt")
    folder.sweep("measures=[mine.scaled]")
    assert (folder.path / "results/s/log.txt").read_text() == "mine"


def test_a_report_does_not_outlive_its_table(folder):
    folder.write("mine.py", "def reads(point): return {'x': len(open('data').read())}")
    folder.write("data", "a")
    folder.sweep("measures=[mine.reads]")
    folder.write("results/s/report.html", "of x = 1")
    folder.write("data", "ab")
    shutil.rmtree(folder.path / "results/cache")
    folder.sweep("measures=[mine.reads]", "name=other")
    assert "4 reused" in folder.sweep("measures=[mine.reads]")
    assert not (folder.path / "results/s/report.html").exists()


def test_a_measure_is_found_in_a_folder_with_a_colon(folder):
    folder.path /= "run 12:30"
    with_measures(folder)
    assert "4 computed, 0 failed" in folder.sweep("measures=[mine.scaled]")


def test_code_edited_mid_sweep_is_not_stored_under_the_old_key(folder):
    folder.write("helper.py", "FACTOR = 2")
    source = """
        def late(point):
            with open("helper.py", "w") as file:
                file.write("FACTOR = 3")
            import helper
            return {"x": helper.FACTOR}
    """
    folder.write("mine.py", source)
    assert "changed while the sweep ran" in folder.sweep("measures=[mine.late]", status=2)
    assert len(folder.table()) == 0


def test_a_failure_keeps_the_other_columns_and_is_all_that_is_retried(folder):
    with_measures(folder)
    folder.write("broken.flag", "")
    assert "0 reused, 2 computed, 2 failed" in folder.sweep("measures=[mine.fragile,mine.scaled]", status=1)
    table = folder.table().to_pydict()
    assert table["status"] == ["ok", "ok", "failed", "failed"]
    assert table["failure"][2].startswith("mine.fragile: RuntimeError: no luck (mine.py, line")
    assert (table["scaled"], table["fragile"]) == ([2, 2, 4, 4], [10, 100, None, None])
    (folder.path / "broken.flag").unlink()
    out = folder.sweep("measures=[mine.fragile,mine.scaled]")
    assert "2 reused, 2 computed, 0 failed" in out
    assert (out.count("called scaled"), out.count("called fragile")) == (0, 2)


def test_code_edited_during_a_multirun_does_not_lend_its_key_to_the_loaded_code(folder):
    folder.write("helper.py", "FACTOR = 2")
    source = """
        import helper

        def edits(point):
            if point.n == 100:
                with open("helper.py", "w") as file:
                    file.write("FACTOR = 3")
            return {"x": helper.FACTOR}
    """
    folder.write("mine.py", source)
    folder.start("-m", "measures=[mine.edits]", "grid.n=10,100,1000", *SERIAL).communicate()
    folder.sweep("measures=[mine.edits]", "grid.n=1000", "grid.size=1")
    assert folder.table()["x"].to_pylist() == [3]


def test_ctrl_c_inside_compiled_code_stops_the_sweep_and_fails_no_point(folder):
    source = """
        import numba, numpy as np

        @numba.njit
        def spin(steps):
            x = np.ones(2)
            for step in range(steps):
                x[0] = np.sin(x[0] + step)
            return x

        def compiled(point):
            spin(1)
            print("ready", flush=True)
            while True:
                spin(10**7)
    """
    folder.write("mine.py", source)
    driver = folder.start("measures=[mine.compiled]", "name=s", *SERIAL)
    driver.stdout.readline()
    time.sleep(0.1)
    driver.send_signal(signal.SIGINT)
    driver.communicate(timeout=30)
    assert (driver.returncode, len(folder.table())) == (130, 0)


def test_a_rerun_that_fails_keeps_the_finished_table_aside(folder):
    folder.write("mine.py", "def f(point): return {'x': 1 / (point.size - float(open('pole.txt').read()))}")
    folder.write("pole.txt", "0")
    folder.sweep("measures=[mine.f]")
    finished = folder.table()
    folder.write("pole.txt", "1")
    assert "results/s/previous" in folder.sweep("measures=[mine.f]", status=1)
    (folder.path / "pole.txt").unlink()
    folder.sweep("measures=[mine.f]", status=1)
    assert set(folder.table()["status"].to_pylist()) == {"failed"}
    assert folder.table("s/previous").equals(finished)
