import importlib

import pytest

from sweeps.plan.fingerprint import CodeFingerprint

FILES = {
    "fp_main.py": "import json, fp_top\ndef f(p):\n from fp_package import lazy\n import_module('fp_named')",
    "fp_top.py": "import fp_deep, fp_main, fp_absent",
    "fp_deep.py": "",
    "fp_named.py": "",
    "fp_package/lazy.py": "from . import sibling",
    "fp_package/sibling.py": "",
    "fp_unrelated.py": "",
}


def digest_in(place, monkeypatch, edited=None):
    for name, source in FILES.items():
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_text(source + ("\nx = 1" if name == edited else ""))
    monkeypatch.syspath_prepend(place)
    importlib.invalidate_caches()
    return CodeFingerprint.of("fp_main.f").digest


@pytest.mark.parametrize("edited", [*FILES, None])
def test_the_digest_follows_what_a_measure_imports_and_not_where_it_lives(tmp_path, monkeypatch, edited):
    before, after = digest_in(tmp_path / "a", monkeypatch), digest_in(tmp_path / "b", monkeypatch, edited)
    assert (before == after) == (edited in (None, "fp_unrelated.py"))


def test_the_digest_follows_a_linked_folder_in_a_package(tmp_path, monkeypatch):
    (tmp_path / "fp_package").mkdir()
    (tmp_path / "shared").mkdir()
    (tmp_path / "fp_package" / "linked").symlink_to(tmp_path / "shared")
    (tmp_path / "shared" / "scale.py").write_text("x = 1")
    before = digest_in(tmp_path, monkeypatch)
    (tmp_path / "shared" / "scale.py").write_text("x = 2")
    assert digest_in(tmp_path, monkeypatch) != before
