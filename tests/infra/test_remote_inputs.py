"""On a cluster, the files that count in reuse are the workers', which the driver cannot see."""

import pytest

import sweeps

pytestmark = pytest.mark.slow
MEASURE = """
import os, pathlib

SHIPPED = int(pathlib.Path(__file__).with_suffix(".txt").read_text())

def f(point):
    with open(os.path.join(os.environ["TMPDIR"], "factor")) as file:
        return {"x": SHIPPED * int(file.read())}
"""


def test_a_file_on_the_worker_and_one_shipped_with_the_code_both_count(site):
    (site.work / "mine").mkdir()
    (site.work / "mine/__init__.py").write_text("")
    (site.work / "mine/measure.py").write_text(MEASURE)
    site["head"].start_node("--num-cpus=0")
    site["a"].start_node("--num-cpus=1")
    sweep = ("measures=[mine.measure.f]", "grid.size=1", "grid.n=10", "name=s", "report.enabled=false")
    sweep += ("tracking.enabled=false", "cluster=remote", f"cluster.address={site.address}")

    def run(shipped, on_worker):
        (site.work / "mine/measure.txt").write_text(str(shipped))
        site["a"].run("bash", "-c", f"echo {on_worker} > $TMPDIR/factor")
        out = site.sweep(*sweep)
        assert sweeps.load(site.work / "results/s")["x"].to_pylist() == [shipped * on_worker]
        return out

    run(1, 2)
    (site.work / "mine/notes.md").write_text("This moves the package to another folder on the worker.")
    assert "1 reused" in run(1, 2)
    assert "factor changed" in run(1, 3)
    assert "not reused: mine/measure.txt" in run(5, 3)
