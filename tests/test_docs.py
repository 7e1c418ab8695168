"""The manual's examples work. A block that starts with a comment such as `# mine.py` is that file."""

import os
import re
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from sweeps import environment

ROOT = Path(__file__).parent.parent
PAGES = {
    page.name: (page, page.read_text(encoding="utf-8"))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
# What a reader fills in. A bucket becomes a folder, since merely opening one would call S3.
FILLED_IN = {"FAMILY": "poisson", "…": "poisson", "s3://": ""}


def blocks(name, language=r"\w*"):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[name][1], re.DOTALL | re.MULTILINE)
    return [block for kind, block in found if re.fullmatch(language, kind)]


def commands():
    """Each `python -m sweeps.…`, in a block or a sentence, as its words from the module on."""
    text = "\n".join(text for _, text in PAGES.values()).replace("\\\n", " ")
    for placeholder, value in FILLED_IN.items():
        text = text.replace(placeholder, value)
    lines = dict.fromkeys(re.findall(r"python -m (sweeps\.[^`\n]*)", text))
    return [shlex.split(line, comments=True) for line in lines]


@cache
def names_after(page):
    names = {}
    exec("\n".join(blocks(page, "python|py")), names)
    return names


@pytest.mark.parametrize("page", [name for name in PAGES if blocks(name, "python|py")])
def test_the_python_examples_run(page):
    assert "pm" in names_after(page)


def test_the_examples_give_what_their_comments_say():
    families, estimators = names_after("families.md"), names_after("estimators.md")
    pm = families["pm"]
    assert sorted(pm.expansion(families["overlap"], 3).sets) == [(0, 1), (2, 3), (4,)]
    assert round(pm.estimators.Robbins()(estimators["claims"])[0], 3) == 0.168


def test_every_command_is_accepted_beside_the_files_shown(tmp_path):
    for block in (block for name in PAGES for block in blocks(name)):
        if named := re.match(r"(?:# @package .*\n)?# ([\w/]+\.(?:py|yaml|csv))\b", block):
            (tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / named[1]).write_text(block, encoding="utf-8")
    (tmp_path / "results").mkdir()
    (tmp_path / "results/mlflow.db").touch()
    # A cluster's nodes have an address set. It is only read here.
    env = os.environ | {"PYTHONPATH": str(ROOT), "RAY_ADDRESS": "127.0.0.1:6379"}
    done = subprocess.run(
        [sys.executable, "-m", "tests.test_docs"], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("$ sweeps.") == len(commands()) > 15


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_a_file_and_a_heading_in_it(name):
    page, text = PAGES[name]
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


def check_commands():
    """In one process, each as far as it goes without computing, drawing or serving."""
    environment.prepare()
    from sweeps import ui
    from sweeps.config import cli as command_line
    from sweeps.report import __main__ as report

    report._redraw = lambda path: path
    checks = {
        "sweeps.run": command_line.requested_sweeps,
        "sweeps.ui": lambda: ui._arguments()[1].close() is None,
        "sweeps.report": lambda: report.main() == 0,
    }
    for words in commands():
        print("$", *words, flush=True)
        sys.argv = words
        assert checks[words[0]]()


if __name__ == "__main__":
    check_commands()
