"""What compiled code and child processes read counts in reuse, and what they write does not."""

import sqlite3
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sweeps.plan.inputs import Inspector, Reader
from sweeps.plan.outline import outline

HEAD = """
import ctypes, json, multiprocessing, os, pathlib, sqlite3, subprocess, pyarrow as pa, pyarrow.parquet as pq
from concurrent.futures import ProcessPoolExecutor
def k(path): return pq.read_table(path)["k"][0].as_py()
def hidden(text): return text.replace("!", ".")
def by_c(path): return int(os.read(ctypes.CDLL(None).open(path.encode(), 0), 1))
def by_sql(name): return sqlite3.connect(name, uri=True).execute("select k from t").fetchone()[0]
def task(n): return int(open(hidden("task!txt")).read())
def in_pool(method):
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        return pool.submit(task, 0).result()
"""
# Each is the value of a measure in a module of its own. `hidden` gives a name that no string does.
READS = {
    "by_arrow": "k(hidden('a!parquet'))",
    "data_set": "k(hidden('set!d'))",
    "in_settings": "by_c(json.load(open('settings.json'))['table'])",
    "beside_output": "(k(f'both/{p.n}.parquet'), pq.read_table(f'both/{p.n}.parquet').to_pandas()"
    ".assign(pid=os.getpid()).to_parquet(f'both/{p.n}_out.parquet'))[0]",
    "by_c_beside_output": "(by_c(f'c/{p.n}.bin'), open(f'c/{p.n}_out.bin', 'w').write(str(os.getpid())))[0]",
    "forked": "in_pool('fork')",
    "program_variable": "int(subprocess.check_output(['sh', '-c', 'printenv FAC$0', 'TOR'])[:1])",
    "script_file": "int(subprocess.check_output(['sh', 'tool.sh']))",
    "database_uri": "by_sql('file:t.db?mode=ro')",
    "database_log": "by_sql('live.db')",
}


@pytest.mark.parametrize(
    "name",
    [
        "'g{}.nc'.format(n)",
        "'g{n:02d}.nc'.format(n=n)",
        "'g%02d.nc' % n",
        "'g%(n)s.nc' % values",
        "Template('g$n.nc').substitute(n=n)",
        "'g' + str(n) + '.nc'",
        "stem + '.nc'",
        "Path(stem).with_suffix('.nc')",
    ],
)
def test_a_name_that_is_built_from_strings_counts(tmp_path, name):
    (statement,) = outline(f"def f(n): return read({name})")
    reader = Reader((), frozenset(), frozenset(statement.strings))

    def states_after_writing(file, text):
        (tmp_path / file).write_text(text)
        return Inspector(reader, tmp_path, {}).states(reader.strings_by_label)

    before = states_after_writing("g10.nc", "1")
    assert states_after_writing("g10.txt", "1") == before
    assert states_after_writing("g10.nc", "22") != before


def set_inputs(folder, k, live):
    for name in ("task.txt", "named.bin", "c/10.bin", "for_tool"):
        folder.write(name, str(k))
    for name in ("a.parquet", "set.d/part.parquet", "both/10.parquet"):
        (folder.path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table({"k": [k]}), folder.path / name)
    with closing(sqlite3.connect(folder.path / "t.db")) as database:
        for each in (database, live):
            each.executescript(f"drop table if exists t; create table t as select {k} as k")


@pytest.mark.parametrize("cluster", ["serial", pytest.param("local", marks=pytest.mark.slow)])
def test_what_compiled_code_and_children_read_counts(folder, cluster):
    for name, value in READS.items():
        folder.write(f"{name}.py", f"{HEAD}def f(p): return {{'x_{name}': {value}}}")
    folder.write("settings.json", '{"table": "named.bin"}')
    folder.write("tool.sh", "cat for_tool")
    measures = ",".join(f"{name}.f" for name in READS)
    sweep = (f"measures=[{measures}]", "grid.size=1", "grid.n=10", f"cluster={cluster}")

    def values():
        return {name: folder.table()[f"x_{name}"][0].as_py() for name in READS}

    with closing(sqlite3.connect(folder.path / "live.db")) as live:
        live.execute("pragma journal_mode=wal")
        set_inputs(folder, 1, live)
        folder.env["FACTOR"] = "1-private-value"
        assert "changed" not in folder.sweep(*sweep, "report.enabled=false")
        assert values() == dict.fromkeys(READS, 1)
        folder.env["FACTOR"] = "2-private-value"
        out = folder.sweep(*sweep, "report.enabled=false")
        assert "results of program_variable.f, script_file.f are not reused: the environment changed." in out
        assert values() == dict.fromkeys(READS, 1) | {"program_variable": 2}
        set_inputs(folder, 2, live)
        assert "while the sweep ran" not in folder.sweep(*sweep, "report.enabled=false")
        assert values() == dict.fromkeys(READS, 2)
    for path in (folder.path / "results").rglob("*.parquet"):
        assert "private-value" not in str(pq.read_schema(path).metadata)


def test_what_compiled_code_and_children_write_does_not_count(folder):
    source = """
def note(n): pathlib.Path(f"child_{n}.txt").write_text(str(os.getpid()))
def f(p):
    table = pa.table({"pid": [os.getpid()]})
    pq.write_table(table, "last.parquet")
    pq.write_to_dataset(table, "rows")
    table.to_pandas().to_parquet(f"{p.n}_out.parquet")
    subprocess.run("echo $$ > program.log", shell=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        pool.submit(note, p.n).result()
    return {"x": 1}
"""
    folder.write("mine.py", HEAD + source)
    assert "changed" not in folder.sweep("measures=[mine.f]")
    out = folder.sweep("measures=[mine.f]", "grid.size=[1,2,3]")
    assert "4 reused, 2 computed" in out
    assert "changed" not in out


@pytest.mark.slow
def test_an_edit_later_in_the_point_is_not_taken_for_output(folder):
    source = """
def f(p):
    x = k(hidden("a!parquet"))
    ctypes.CDLL(None).rename(hidden("b!parquet").encode(), hidden("a!parquet").encode())
    return {"x": x}
"""
    folder.write("mine.py", HEAD + source)
    for k, name in enumerate(("a.parquet", "b.parquet")):
        pq.write_table(pa.table({"k": [k]}), folder.path / name)
    sweep = ("measures=[mine.f]", "grid.size=1", "grid.n=10", "cluster=serial", "name=s")
    sweep += ("tracking.enabled=false", "report.enabled=false")
    assert "a.parquet changed while the sweep ran" in folder.start(*sweep).communicate(timeout=600)[1]
    folder.run(*sweep)
    assert folder.table()["x"].to_pylist() == [1]


@pytest.mark.slow
def test_results_that_rest_on_a_spawned_process_are_not_reused(folder):
    folder.write("mine.py", HEAD + "def f(p): return {'x': in_pool('spawn')}")
    for k in (1, 2):
        folder.write("task.txt", str(k))
        assert "spawned process" in folder.sweep("measures=[mine.f]", "grid.size=1", "grid.n=10")
        assert folder.table()["x"].to_pylist() == [k]
