"""A change in memory to a module of the user's is refused, and ordinary use of the module is not."""

import importlib
import pickle
import sys

import pytest

from sweeps.notebook.module_values import check_against_import, held_values

MODULE = """
import collections, dataclasses, enum, functools, time
import numpy as np
import pandas as pd
import permmix as pm
from pandas import DataFrame

SIGMA, TOLERANCE, STARTED = np.sqrt(2), 1e-15 / 3, time.perf_counter_ns()
UNUSED = 1 + 1
WEIGHTS = np.array([1.0, 2.0, np.nan, np.inf])
WEIGHTS /= 3
FRAME = DataFrame({"a": [1.0, 2.0], "b": ["x", "y"]})
SPACE = pm.Interval(pm.Gaussian(), 0, 1)
OPTIONS, CACHE, SEEN, TABLE = {}, {}, collections.defaultdict(list), None
Side = enum.Enum("Side", "left right")

@dataclasses.dataclass(slots=True)
class Step:
    size: float

STEP = Step(1.0)

@dataclasses.dataclass
class Rule:
    power: int = 2
    shift = 1

    @functools.cached_property
    def doubled(self):
        return 2 * self.power

RULE = Rule()

def link(x):
    return x

def f(point):
    global TABLE
    TABLE = CACHE[point] = RULE.doubled
    SEEN[point].append(STARTED)
    pm.capacity(SPACE)
    return STEP, SIGMA, TOLERANCE, WEIGHTS, FRAME, OPTIONS.get("k"), Rule.shift, link(1), Side.left, pd.NA
"""


def forget():
    sys.modules.pop("held", None)


@pytest.fixture
def held(tmp_path, monkeypatch):
    (tmp_path / "held.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("held")
    forget()


def check():
    values = pickle.dumps(held_values(["held.f"]))
    forget()
    check_against_import(pickle.loads(values), forget)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("SIGMA", " = 5.0"),
        ("TOLERANCE", " = 1e-15"),
        ("WEIGHTS", "[0] = 9"),
        ("FRAME", ".loc[0, 'a'] = 9"),
        ("SPACE", " = pm.Interval(pm.Gaussian(), 0, 2)"),
        ("OPTIONS", "['k'] = 3"),
        ("Rule", ".shift = 7"),
        ("RULE", ".power = 3"),
        ("STEP", ".size = 2.0"),
        ("link", " = np.exp"),
    ],
)
def test_a_changed_value_is_refused_by_name(held, name, change):
    exec(name + change, vars(held))
    with pytest.raises(ValueError, match=rf"held\.{name} is not what importing"):
        check()


def test_caches_the_clock_rounding_and_unused_values_may_differ(held):
    held.f(1)
    held.UNUSED, held.SIGMA = 3, held.SIGMA * (1 + 1e-15)
    check()
    assert held.CACHE != sys.modules["held"].CACHE
