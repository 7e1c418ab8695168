"""Installed outside the checkout, the job runs from any folder."""

import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import sweeps

ROOT = Path(sweeps.__file__).parent.parent


@pytest.mark.slow
@pytest.mark.parametrize("route", ["editable", "wheel", "git"])
def test_an_installed_copy_runs_beside_a_users_own_conf(folder, tmp_path, route):
    source, environment = tmp_path / "source", tmp_path / "environment"
    for package in ("permmix", "sweeps", "conf"):
        shutil.copytree(ROOT / package, source / package)
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, source)
    venv.create(environment, with_pip=True, symlinks=True)
    python = str(environment / "bin/python")
    pip = [python, "-m", "pip", "--quiet"]
    if route == "editable":
        target = f"--editable={source}"
    elif route == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source], check=True)
        (target,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "Copy"]):
            subprocess.run([*git, *command], check=True, capture_output=True)
        target = f"git+{source.as_uri()}"
    subprocess.run([*pip, "install", "--no-deps", "--ignore-installed", target], check=True)
    if route != "editable":
        shutil.rmtree(source)
    # The dependencies are borrowed from the running environment, behind the new copy.
    packages = environment / "lib/python{}.{}/site-packages".format(*sys.version_info)
    (packages / "dependencies.pth").write_text(os.linesep.join(site.getsitepackages()))

    del folder.env["PYTHONPATH"]
    folder.write("conf/__init__.py", "")
    folder.write("mine.py", "import permmix\ndef where(point): return {'where': permmix.__file__}")
    small = ("family=poisson", "grid.size=[1,4]", "grid.n=[10,1e6]", "name=s")
    folder.run("measures=[spectrum,bounds,regret,mine.where]", *small, python=python)
    installed = source if route == "editable" else packages
    assert folder.table()["where"].to_pylist() == [str(installed / "permmix/__init__.py")] * 4
    assert (folder.path / "results/s/phase_map.png").exists()
    assert not list(folder.home.iterdir())
