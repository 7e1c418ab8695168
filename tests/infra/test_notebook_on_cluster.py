"""Functions that exist only in a script run on a cluster whose workers cannot see it."""

import sys

import pytest

pytestmark = pytest.mark.slow
SCRIPT = """
import importlib, pathlib, sys
import permmix as pm
import sweeps

pathlib.Path("helper.py").write_text("OFFSET = 0")
import helper

def tops(width):
    return sweeps.sweep(
        family=lambda size: pm.Interval(pm.Gaussian(), 0, width * size),
        measures=[lambda point: {"top": point.space.high + helper.OFFSET}],
        grid={"size": [1, 2], "n": 10},
        cluster={"name": "remote", "address": sys.argv[1]},
        report={"enabled": False},
        tracking={"enabled": False},
    )["top"].to_pylist()

assert tops(1) == [1, 2]
assert tops(3) == [3, 6]
pathlib.Path("helper.py").write_text("OFFSET = 100")
importlib.reload(helper)
assert tops(3) == [103, 106]
"""


def test_closures_and_edited_helpers_reach_the_workers(site):
    site["head"].start_node("--num-cpus=0")
    site["a"].start_node("--num-cpus=1")
    said = site["head"].run(sys.executable, "-c", SCRIPT, site.address)
    assert said.count("0 reused, 2 computed, 0 failed") == 3
