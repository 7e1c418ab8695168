"""An edit changes a measure's digest if, and only if, the measure can reach it."""

import shutil
import sys
import textwrap
from pathlib import Path

import pytest

import permmix
from sweeps.errors import SweepError
from sweeps.measures.builtin import BUILT_IN
from sweeps.measures.point import Case, NamedOptions, Point
from sweeps.plan import reach
from sweeps.plan.fingerprint import CodeFingerprint, _reach, code_to_ship
from sweeps.plan.modules import Module, find_module, read_outline
from sweeps.plan.outline import outline

HELPER = "def g(): return VALUE\ndef other(): return 0\n"
PACKAGE = {"fp_pack/__init__.py": "from .inner import g", "fp_pack/inner.py": HELPER}

# In each, VALUE stands for the number that is edited. The first file is the measure's.
REACHED = {
    "its own body": ["def f(p): return VALUE"],
    "a constant": ["K = VALUE\ndef f(p): return K"],
    "a default": ["def g(k=VALUE): return k\ndef f(p): return g()"],
    "a name in a query": ["CUT = VALUE\ndef f(p): return p.query('a <= @CUT')"],
    "a name in a formula": ["import fp_help\ndef f(p): return p.fit('y ~ fp_help.g()')", HELPER],
    "a rebinding": ["K = 0\nK = VALUE\ndef f(p): return K"],
    "a mutation": ["K = {}\nalias = K\nalias['a'] = VALUE\ndef f(p): return K"],
    "a call at import": ["K = []\ndef add(): K.append(VALUE)\n_ = add()\ndef f(p): return K"],
    "a global statement": ["def setup():\n global K\n K = VALUE\ndef f(p): return K"],
    "a method": ["class A:\n def m(self): return VALUE\nclass B(A): pass\ndef f(p): return B().m()"],
    "a registry": ["R = []\n@R.append\ndef g(): return VALUE\ndef f(p): return R[0]()"],
    "a subclass": ["class A: pass\nclass B(A): k = VALUE\ndef f(p): return A.kinds"],
    "a conditional definition": ["if True:\n def g(): return VALUE\ndef f(p): return g()"],
    "globals()": ["def g(): return VALUE\ndef f(p): return globals()['g']()"],
    "a docstring that is read": ["def f(p):\n 'VALUE'\n return f.__doc__"],
    "an imported function": ["from fp_help import g as h\ndef f(p): return h()", HELPER],
    "an attribute": ["import fp_help as h\ndef f(p): return h.g()", HELPER],
    "a late import": ["def f(p):\n import fp_help\n return fp_help.g()", HELPER],
    "a guarded import": ["try:\n import fp_help\nexcept OSError: pass\ndef f(p): return fp_help.g()", HELPER],
    "an import in a class": ["class A:\n import fp_help\ndef f(p): return A.fp_help.g()", HELPER],
    "a star import": ["from fp_help import *\ndef f(p): return g()", HELPER],
    "a re-exported measure": ["from fp_help import g as f", HELPER],
    "getattr": ["import fp_help\ndef f(p): return getattr(fp_help, p.name)()", HELPER],
    "import_module": ["import importlib\ndef f(p): return importlib.import_module('fp_help').g()", HELPER],
    "a pickle": ["import pickle, fp_help\ndef f(p): return pickle.loads(p)", HELPER],
    "a module's __getattr__": [
        "import fp_help\ndef f(p): return fp_help.k",
        "def __getattr__(_): return VALUE",
    ],
    "a patch by an import": ["import fp_help\ndef f(p): return 0", "import math\nmath.k = VALUE"],
    "a file that does not parse": ["def f(p):\n import fp_help", "def (VALUE"],
    "a package": ["import fp_pack\ndef f(p): return fp_pack.g()", PACKAGE],
    "a submodule": ["from fp_pack import inner\ndef f(p): return inner.g()", PACKAGE],
    "a namespace package": [
        "import fp_pack.a.b\ndef f(p): return fp_pack.a.b.g()",
        {"fp_pack/a/b.py": HELPER},
    ],
}
NOT_REACHED = {
    "a comment": ["def f(p): return 0  # VALUE"],
    "docstrings": ["'VALUE'\nclass A:\n 'VALUE'\ndef f(p):\n 'VALUE'\n return A"],
    "another function": ["def g(): return VALUE\ndef f(p): return 0"],
    "a cached function": ["from functools import cache\n@cache\ndef g(): return VALUE\ndef f(p): return 0"],
    "another constant": ["A = VALUE\nB = 0\ndef f(p): return B"],
    "a constant that is named as a column is": ["x = VALUE\ndef f(p): return {'x': 0}"],
    "another class": ["class A:\n def m(self): return VALUE\ndef f(p): return 0"],
    "a script's main block": ["def f(p): return 0\nif __name__ == '__main__': print(VALUE)"],
    "a helper's other function": ["import fp_help\ndef f(p): return fp_help.other()", HELPER],
    "another function's import": ["from fp_help import g\ndef h(): return g()\ndef f(p): return 0", HELPER],
    "a module that is not imported": ["def f(p): return 0", HELPER],
    "a package's other function": ["import fp_pack.inner\ndef f(p): return fp_pack.inner.other()", PACKAGE],
}


def digest_of(place, monkeypatch, sources, value=1):
    main, others = sources[0], sources[1] if len(sources) > 1 else {}
    files = {"fp_main.py": main} | (others if isinstance(others, dict) else {"fp_help.py": others})
    for name, source in files.items():
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_text(source.replace("VALUE", str(value)))
    with monkeypatch.context() as patch:
        patch.syspath_prepend(place)
        return CodeFingerprint.of("fp_main.f").digest


@pytest.mark.parametrize("case", [*REACHED, *NOT_REACHED])
def test_the_digest_follows_what_is_reached_and_not_where_it_lives(tmp_path, monkeypatch, case):
    sources = (REACHED | NOT_REACHED)[case]
    before, after = (digest_of(tmp_path / str(value), monkeypatch, sources, value) for value in (1, 2))
    assert (before != after) == (case in REACHED)


def test_layout_and_new_unrelated_code_keep_the_digest(tmp_path, monkeypatch):
    before = "from math import pi\ndef f(p): return {'x': pi*(p.n+0x10)}"
    after = """
        from math import e, pi
        import pyarrow

        def g():
            return pyarrow.array([e])

        def f(p):
            return {
                "x": pi * (p.n + 16),
            }
    """
    digests = {digest_of(tmp_path / str(len(s)), monkeypatch, [textwrap.dedent(s)]) for s in (before, after)}
    assert len(digests) == 1


def test_the_digest_follows_a_linked_folder_in_a_package(tmp_path, monkeypatch):
    (tmp_path / "fp_pack").mkdir()
    (tmp_path / "shared").mkdir()
    (tmp_path / "fp_pack" / "linked").symlink_to(tmp_path / "shared")
    sources = ["from fp_pack.linked import scale\ndef f(p): return scale.g()", {"shared/scale.py": HELPER}]
    assert digest_of(tmp_path, monkeypatch, sources, 1) != digest_of(tmp_path, monkeypatch, sources, 2)


def test_installed_packages_count_by_version_and_local_ones_are_shipped(tmp_path, monkeypatch):
    digest_of(
        tmp_path, monkeypatch, ["import yaml, fp_pack\ndef f(p): return yaml.dump(fp_pack.g())", PACKAGE]
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert "PyYAML" in dict(CodeFingerprint.of("fp_main.f").libraries)
    shipped = {place.name for place in code_to_ship(["fp_main.f", "gaussian"])}
    assert shipped == {"fp_main.py", "fp_pack", "permmix", "sweeps"}


def test_the_order_of_imports_counts(tmp_path, monkeypatch):
    others = {"fp_cfg.py": "K = 0"} | {f"fp_{k}.py": f"import fp_cfg\nfp_cfg.K = {k}" for k in (1, 2)}
    orders = ["import fp_1, fp_2\nfp_cfg.K = 3", "import fp_2, fp_1\nfp_cfg.K = 3"]
    orders += ["fp_cfg.K = 3\nimport fp_1, fp_2"]
    mains = [f"import fp_cfg\n{order}\ndef f(p): return fp_cfg.K" for order in orders]
    assert len({digest_of(tmp_path, monkeypatch, [main, others]) for main in mains}) == len(mains)


def test_a_package_that_is_reinstalled_at_the_same_version_counts_by_its_files(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    info = site / "fp_lab-0.1.dist-info"
    info.mkdir(parents=True)
    (site / "fp_lab.py").write_text("K = 1")
    (info / "METADATA").write_text("Name: fp_lab\nVersion: 0.1\n")
    (info / "direct_url.json").write_text("{}")
    (tmp_path / "fp_main.py").write_text("import fp_lab\ndef f(p): return fp_lab.K")
    monkeypatch.syspath_prepend(site)
    monkeypatch.syspath_prepend(tmp_path)

    def install(source="a", compiled="a", script="a"):
        hashes = {"fp_lab.py": source, "fp_fast.so": compiled, "../../bin/lab": script}
        (info / "RECORD").write_text("".join(f"{path},sha256={value},1\n" for path, value in hashes.items()))
        return CodeFingerprint.of("fp_main.f")

    drivers = install()
    assert install(script="b").digest == drivers.digest
    assert install(compiled="b").digest != drivers.digest
    drivers.check_libraries()  # as on a node of another platform
    assert install(source="b").digest != drivers.digest
    with pytest.raises(SweepError, match="different code under the same version of fp_lab"):
        drivers.check_libraries()


def test_a_statements_digest_is_the_same_in_every_version_of_python():
    source = """
        @cache
        async def f(a, /, b: int = 1, *c, d=None, **e) -> "g":
            class K(B, metaclass=M): pass
            match a:
                case [1, *rest] | {"k": None}: return f"{a!r:>{b}} θ {c=}" "x", u"y", b"z", 1e3, 2j, ...
            with x as y: return {**e, 1: [i async for i in y[1:, ::2] if i]}, lambda: (yield)
    """
    assert [statement.digest for statement in outline(textwrap.dedent(source))] == ["5e0941e8096c444c347b"]


def test_different_code_has_different_digests():
    sources = [
        "x = 1",
        "x = 1.0",
        "x = True",
        "x = '1'",
        "x = b'1'",
        "x = [[1], 1]",
        "x = [1, [1]]",
        "x = [[1, 1]]",
    ]
    sources += ["x = y[1:]", "x = y[:1]", "x = {**a, b: c}", "x = {b: a, **c}", "x = f'{a}b'", "x = f'b{a}'"]
    sources += ["if a:\n b\n c", "if a:\n b\nelse:\n c", "def f(*, a=1, b): 0", "def f(*, a, b=1): 0"]
    assert len({outline(source)[0].digest for source in sources}) == len(sources)


def test_an_estimator_matters_only_to_the_measure_that_scores_it(tmp_path, monkeypatch):
    copy = shutil.copytree(
        Path(permmix.__file__).parent, tmp_path / "permmix", ignore=shutil.ignore_patterns("*.nb?", "*.pyc")
    )
    moved = Module("permmix", copy / "__init__.py", (copy,))
    before = {name: CodeFingerprint.of(name, "poisson").digest for name in BUILT_IN}
    monkeypatch.setattr(reach, "find_module", lambda name: moved if name == "permmix" else find_module(name))
    robbins = copy / "estimators/robbins.py"

    def changed_by(source):
        robbins.write_text(source)
        return [name for name in BUILT_IN if CodeFingerprint.of(name, "poisson").digest != before[name]]

    source = robbins.read_text()
    assert changed_by(source + "# a comment\n") == []
    assert changed_by(source.replace("return ", "return 2 * ")) == ["estimators"]


@pytest.mark.parametrize("family", ["gaussian", pytest.param("poisson", marks=pytest.mark.slow)])
@pytest.mark.parametrize("measure", BUILT_IN)
def test_every_function_that_a_built_in_measure_runs_is_in_its_digest(measure, family):
    """The profiler is an independent route to what is reached."""
    settings = {"regret": {"rtol": 1, "atol": 1}, "estimators": {"rtol": 1, "atol": 1, "names": ["npmle"]}}
    point = Point(Case(NamedOptions(family), NamedOptions("two_point"), 0), 2.0, 20, measure)
    ran = set()

    def note(frame, event, _):
        module = frame.f_globals.get("__name__", "")
        if (
            event == "call"
            and module.startswith(("permmix", "sweeps"))
            and frame.f_code.co_filename[0] != "<"
        ):
            ran.add((module, frame.f_code.co_qualname.partition(".")[0]))

    sys.setprofile(note)
    try:
        BUILT_IN[measure].function(point, **settings.get(measure, {}))
    finally:
        sys.setprofile(None)
    sources = _reach(measure, family).sources
    reached = {
        (name, bound) for name in sources for x in sources[name].reached_statements() for bound in x.binds
    }
    assert len(ran) > 10
    assert {(module, name) for module, name in ran if name[0] != "<"} <= reached


def test_a_saved_outline_is_used_only_for_the_source_that_it_came_from(tmp_path):
    module = Module("permmix.toy", tmp_path / "toy.py", ())
    assert read_outline(module, b"a = 1")[0].binds == ["a"]
    assert read_outline(module, b"b = 1")[0].binds == ["b"]
    (saved,) = tmp_path.glob("__pycache__/*")
    saved.write_text(saved.read_text()[:-9])
    assert read_outline(module, b"c = 1")[0].binds == ["c"]
