"""A notebook's function has a digest that follows all that it uses, and nothing else."""

import importlib
import pickle
import sys
import textwrap
import threading

import numpy as np
import pytest

from sweeps.config.compose import compose_settings
from sweeps.measures.inline import unpickled
from sweeps.notebook.capture import Captured, capture
from sweeps.notebook.keywords import to_overrides

CELL = """
import functools
import numpy as np
K, TABLE, WORDS = 1, np.array([1.0, 2.0]), {"a", "b", "c"}

class Rule:
    shift = 3
    def __call__(self, x):
        return x + self.shift

@functools.cache
def helper(depth):
    return helper(depth - 1) if depth else K

def make(factor):
    return lambda point, power=1: (factor * Rule()(helper(2)) + TABLE[1] + len(WORDS)) ** power

f = make(2)
"""


def defined(source, file="cell", **values):
    namespace = {"__name__": "__main__", **values}
    exec(compile(textwrap.dedent(source), file, "exec"), namespace)
    return namespace["f"]


def captured(source, **options):
    return capture("__main__.f", defined(source, **options))


def test_the_pickle_computes_what_the_function_does():
    assert pickle.loads(captured(CELL).pickled)(None) == 13


def test_running_the_cell_again_or_moving_it_keeps_the_digest():
    assert captured(CELL).digest == captured(f"# a note\nunused = 5\n{CELL}", file="other").digest


@pytest.mark.parametrize(
    "edit",
    [
        ("= 1, np", "= 1.0, np"),
        ("2.0]", "2.5]"),
        ('"c"', '"d"'),
        ("shift = 3", "shift = 4"),
        ("x + self", "x - self"),
        ("depth - 1", "depth - 2"),
        ("make(2)", "make(3)"),
        ("power=1", "power=2"),
    ],
)
def test_an_edit_to_any_value_or_helper_changes_the_digest(edit):
    assert captured(CELL).digest != captured(CELL.replace(*edit)).digest


def test_code_that_cannot_be_followed_is_never_reused(capsys):
    first, second = (captured("f = lambda point: eval('1')") for _ in range(2))
    assert first.digest != second.digest
    assert "will not be reused" in capsys.readouterr().err


def test_a_variable_named_only_in_a_query_travels_and_counts():
    source = """
        import pandas as pd
        def count():
            return len(pd.DataFrame({"a": [1, 2, 3]}).query("a <= @CUT"))
        f = lambda point: count()
    """
    assert [unpickled(captured(source, CUT=cut))(None) for cut in (1, 2)] == [1, 2]
    assert len({captured(source, CUT=cut).digest for cut in (1, 2, 1)}) == 2


def test_a_scipy_distribution_brings_no_copy_of_the_global_generator():
    source = "from scipy.stats import norm\nf = lambda point: norm.rvs()"
    function = captured(source)
    assert pickle.loads(function.pickled)(None) != pickle.loads(function.pickled)(None)
    assert captured(source).digest == function.digest


def test_imports_and_file_names_are_noted():
    found = captured("def f(point):\n import pyarrow.parquet as pq\n pq.read_table(f'data/t_{point.n}.pq')")
    assert "pyarrow.parquet" in found.uses
    assert "data/*.pq" in found.strings


@pytest.mark.parametrize(
    ("source", "values", "cause"),
    [
        ("f = lambda point: globals().get('K', 1)", {}, "globals"),
        ("def f(point):\n import __main__", {}, "__main__, which"),
        ("f = lambda point: lock", {"lock": threading.Lock()}, "cannot be sent"),
        ("f = lambda point: rng.normal()", {"rng": np.random.default_rng(0)}, "point.rng"),
        ("f = lambda point: big", {"big": np.zeros(5 * 10**6)}, "the limit is 32 MB"),
    ],
)
def test_a_function_that_cannot_travel_is_refused(source, values, cause):
    with pytest.raises(ValueError, match=cause):
        captured(source, **values)


def test_a_module_that_differs_from_its_file_is_refused(tmp_path, monkeypatch):
    source = "K = 1\ndef helper(): return K\ndef f(point): return {'y': helper()}\n"
    (tmp_path / "edited.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited")
    monkeypatch.setitem(sys.modules, "edited", sys.modules.pop("edited"))
    assert Captured().name_of(module.f) == "edited.f"
    module.K = 2
    with pytest.raises(ValueError, match=r"edited\.K is not what"):
        captured("f = lambda point: edited.f(point)", edited=module)
    module.K = 1
    (tmp_path / "edited.py").write_text(source.replace("return K", "return -K"))
    with pytest.raises(ValueError, match=r"edited\.helper is not what"):
        Captured().name_of(module.f)


def test_two_lambdas_get_two_names():
    functions = Captured()
    assert [functions.name_of(f) for f in (lambda p: 1, lambda p: 2)] == [
        "__main__.lambda",
        "__main__.lambda_2",
    ]


def test_keywords_give_the_settings_that_the_command_line_does():
    keywords = {
        "family": {"name": "gaussian_ball", "dim": 3},
        "design": {"name": ["two_point", "uniform"], "atoms": np.array([8, 16])},
        "grid": {"size": (0.5, np.float64(1e-6)), "n": "log:10:1e4:4", "scale": {"log_n": 0.5}},
        "measures": ["spectrum", {"name": "regret", "rtol": 0.1}],
        "seed": range(2),
    }
    typed = """family=gaussian_ball family.dim=3 design=[two_point,uniform] design.atoms=[8,16] seed=[0,1]
        grid.size=[0.5,1e-6] grid.n=log:10:1e4:4 grid.scale.log_n=0.5
        measures=[spectrum,regret] regret.rtol=0.1"""
    (ours,), (theirs,) = compose_settings(to_overrides(keywords, str)), compose_settings(typed.split())
    assert (ours.record(), ours.name) == (theirs.record(), theirs.name)


@pytest.mark.parametrize("text", ["it's", "a\\'b\\", "${seed}", "\\${x}", "résultats, 2027", "null", "1e3"])
def test_text_stays_text(text):
    (settings,) = compose_settings(to_overrides({"output": text, "measures": "spectrum"}, str))
    assert settings.output.name == text


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"famly": "poisson"}, "Did you mean family"),
        ({"grid": {"sizes": 1}}, "Did you mean grid.size"),
        ({"grid": [1, 2]}, "grid"),
        ({"report": False}, "report.enabled"),
        ({"family": "poison"}, "Did you mean poisson"),
        ({"design": len}, "design must be made of"),
    ],
)
def test_bad_keywords_raise_a_value_error(keywords, cause):
    with pytest.raises(ValueError, match=cause):
        compose_settings(to_overrides(keywords, str))
