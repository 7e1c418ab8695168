"""Files and environment variables that a user's code reads count in reuse, and what it writes does not."""

import shutil
import signal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ONE_POINT = ("grid.size=1", "grid.n=10")
# Each is the body of a measure in a module of its own. Names are computed wherever no string should help.
HEAD = """
import glob, importlib, os, pathlib, runpy, subprocess, numpy as np, pyarrow.parquet as pq
def j(*parts): return "".join(parts)
def k(path): return pq.ParquetFile(path).read()["k"][0].as_py()
"""
READS = {
    "opened": "def f(p): return {'X': int(open(j('opened', '.txt')).read())}",
    "at_import": "K = int(open(j('at_import', '.txt')).read())\ndef f(p): return {'X': K}",
    "beside": "def f(p): return {'X': int(open(j(__file__[:-2], 'txt')).read())}",
    "by_numpy": "def f(p): return {'X': int(np.loadtxt(j('by_numpy', '.txt')))}",
    "by_program": "def f(p): return {'X': int(subprocess.check_output(['cat', j('by_program', '.txt')]))}",
    "absent": "def f(p): return {'X': 1 + os.path.exists(j('late', '.txt'))}",
    "tried": "def f(p):\n try: open(j('la', 'te.txt'))\n except OSError: return {'X': 1}\n return {'X': 2}",
    "listed": "def f(p): return {'X': len(os.listdir(j('fol', 'der')))}",
    "variable": "def f(p): return {'X': int(os.environ[j('FAC', 'TOR')][0])}",
    "unset": "K = int(os.getenv(j('LA', 'TE'), 1))\ndef f(p): return {'X': K}",
    "by_c": "def f(p): return {'X': k('k.parquet')}",
    "by_c_joined": "def f(p): return {'X': k(os.path.join('tables', str(p.n) + '.parquet'))}",
    "by_c_pattern": "def f(p): return {'X': k(f'k{p.n}.parquet')}",
    "by_c_variable": "def f(p): return {'X': k(os.environ['TABLE'])}",
    "run_by_path": "def f(p): return {'X': runpy.run_path(j('scr', 'ipt.py'))['K']}",
    "computed_import": "def f(p): return {'X': importlib.import_module(j('scr', 'ipt')).K}",
}


def set_inputs(folder, k):
    for name in ("opened", "at_import", "beside", "by_numpy", "by_program", f"folder/{k}"):
        folder.write(f"{name}.txt", str(k))
    folder.write("script.py", f"K = {k}")
    (folder.path / "tables").mkdir(exist_ok=True)
    for name in ("k.parquet", "k10.parquet", "tables/10.parquet"):
        pq.write_table(pa.table({"k": [k]}), folder.path / name)
    folder.env |= {"FACTOR": f"{k}-private-value", "TABLE": "k.parquet"}
    if k == 2:
        folder.write("late.txt", "")
        folder.env["LATE"] = "2"


@pytest.mark.parametrize("cluster", ["serial", pytest.param("local", marks=pytest.mark.slow)])
def test_every_way_of_reading_counts(folder, cluster):
    for name, source in READS.items():
        folder.write(f"{name}.py", HEAD + source.replace("'X'", repr(f"x_{name}")))
    folder.write("mine.py", "def f(p): return {'draw': 1, 'call': print('called mine')}")
    measures = ",".join(f"{name}.f" for name in (*READS, "mine"))
    sweep = (f"measures=[{measures}]", *ONE_POINT, f"cluster={cluster}")

    def values():
        return {name: folder.table()[f"x_{name}"][0].as_py() for name in READS}

    set_inputs(folder, 1)
    assert "changed" not in folder.sweep(*sweep)
    assert values() == dict.fromkeys(READS, 1)
    assert "1 reused, 0 computed" in folder.sweep(*sweep)
    set_inputs(folder, 2)
    out = folder.sweep(*sweep)
    assert values() == dict.fromkeys(READS, 2)
    assert (out.count("are not reused"), out.count("called mine")) == (1, 0)
    for path in (folder.path / "results").rglob("*.*"):
        stored = str(pq.read_schema(path).metadata) if path.suffix == ".parquet" else path.read_text()
        assert "private-value" not in stored


@pytest.mark.slow
def test_a_family_and_an_estimator_count_and_so_does_a_file_that_a_setting_names(folder):
    source = """
        import permmix as pm, pyarrow.parquet as pq

        def line(size, table):
            return pm.Interval(pm.Gaussian(), 0, pq.ParquetFile(table).read()["k"][0].as_py())

        def shrink(x):
            return x / int(open("".join(["open", "ed.txt"])).read())
    """
    folder.write("mine.py", source)
    sweep = ("family.name=mine.line", "+family.table=k.parquet", "design=two_point", *ONE_POINT)
    sweep += ("measures=[spectrum,estimators]", "estimators.names=[mine.shrink]", "estimators.rtol=1")
    set_inputs(folder, 1)
    folder.sweep(*sweep)
    before = folder.table()
    assert "1 reused" in folder.sweep(*sweep)
    set_inputs(folder, 2)
    out = folder.sweep(*sweep)
    assert "earlier results of spectrum, estimators are not reused" in out
    assert "k.parquet" in out
    assert "opened.txt" in out
    assert folder.table()["log1p_chi2"][0].as_py() > before["log1p_chi2"][0].as_py()


def test_what_a_measure_only_writes_does_not_defeat_the_cache(folder):
    source = """
        import logging, os, pathlib, tempfile
        logging.basicConfig(filename="mine.log", level=logging.INFO)

        def f(point):
            logging.info("at %s", point.n)
            if not os.path.exists("rows.csv"):
                pathlib.Path("rows.csv").write_text("n")
            with open("rows.csv", "a") as file:
                print(point.n, file=file)
            os.makedirs("logs", exist_ok=True)
            pathlib.Path(f"logs/{point.size}.txt").write_text(str(os.getpid()))
            with tempfile.TemporaryDirectory() as scratch:
                pathlib.Path(scratch, "x").write_text("1")
                return {"results": int(pathlib.Path(scratch, "x").read_text())}
    """
    folder.write("mine.py", source)
    assert "changed" not in folder.sweep("measures=[mine.f]")
    assert "4 reused, 2 computed" in folder.sweep("measures=[mine.f]", "grid.size=[1,2,3]")
    assert "6 reused, 0 computed" in folder.sweep("measures=[mine.f]", "grid.size=[1,2,3]")


def test_a_value_kept_from_another_point_or_measure_counts_and_old_inputs_bring_old_results_back(folder):
    source = """
        import functools

        @functools.cache
        def factor():
            return int(open("".join(["fac", "tor.txt"])).read())

        def f(point): return {"f": factor()}
        def g(point): return {"g": factor()}
    """
    folder.write("mine.py", source)
    for k, counts in ((1, "0 reused"), (2, "0 reused"), (1, "4 reused")):
        folder.write("factor.txt", str(k))
        out = folder.sweep("measures=[mine.f,mine.g]")
        assert counts in out
        assert ("mine.f, mine.g are not reused: factor.txt changed." in out) == (k == 2)
        assert folder.table().select(["f", "g"]).to_pylist() == [{"f": k, "g": k}] * 4
    (folder.path / "results/s/results.parquet").unlink()
    assert folder.table()["g"].to_pylist() == [1] * 4


def test_supplying_a_missing_file_retries_only_the_points_that_lacked_it(folder):
    folder.write("mine.py", "def f(point): return {'x': open('data' + str(point.n)).read()}")
    folder.write("data10", "a")
    folder.sweep("measures=[mine.f]", status=1)
    folder.write("data100", "b")
    assert "2 reused, 2 computed" in folder.sweep("measures=[mine.f]")


@pytest.mark.slow
def test_a_file_that_changes_mid_sweep_stops_it_and_its_results_are_not_kept(folder):
    source = """
        def f(point):
            k = int(open("k.txt").read())
            if flag("edit"):
                open("k.txt", "w").write("2")
            return {"k": k}
    """
    folder.write("mine.py", source, flags=True)
    folder.write("k.txt", "1")
    folder.write("edit.flag", "")
    assert "k.txt changed while the sweep ran" in folder.sweep("measures=[mine.f]", status=2)
    assert not (folder.path / "results/s/results.parquet").exists()
    assert all(row["k"] == 2 for row in folder.table().to_pylist())
    (folder.path / "edit.flag").unlink()
    folder.sweep("measures=[mine.f]")
    assert folder.table()["k"].to_pylist() == [2] * 4


@pytest.mark.slow
def test_a_copied_project_reads_its_own_files(folder):
    folder.write("mine.py", HEAD + READS["beside"])
    folder.write("mine.txt", "1")
    folder.sweep("measures=[mine.f]", *ONE_POINT)
    folder.path = shutil.copytree(folder.path, folder.path.with_name("copy"))
    folder.write("mine.txt", "2")
    folder.sweep("measures=[mine.f]", *ONE_POINT)
    assert folder.table()["X"].to_pylist() == [2]


def test_an_interrupted_rerun_leaves_the_finished_sweep_as_it_was(folder):
    source = """
        import time

        def f(point):
            if flag("stall"):
                print("stalled", flush=True)
                time.sleep(1000)
            return {"x": 1}
    """
    sweep = ("measures=[mine.f]", *ONE_POINT, "cluster=serial", "tracking.enabled=false", "name=s")

    def files():
        return {path.name: path.read_bytes() for path in (folder.path / "results/s").iterdir()}

    folder.write("mine.py", source, flags=True)
    folder.run(*sweep)
    before = files()
    assert "report.html" in before
    folder.write("mine.py", source + "    # a comment\n        def unrelated(): pass\n", flags=True)
    assert "1 reused" in folder.run(*sweep)
    folder.write("mine.py", source.replace('"x": 1', '"x": 2'), flags=True)
    folder.write("stall.flag", "")
    driver = folder.start(*sweep)
    assert driver.stdout.readline() == "stalled\n"
    driver.send_signal(signal.SIGINT)
    _, err = driver.communicate(timeout=60)
    assert "s: earlier results of mine.f are not reused: the code in mine changed.\n" in err
    assert files() == before
    assert folder.table()["x"].to_pylist() == [1]
