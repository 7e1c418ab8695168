"""The manual's examples, commands and links work, and so do the examples of the first release.

A block that starts with a comment such as `# mine.py` is that file.
"""

import doctest
import importlib.util
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import permmix as pm
from sweeps import environment

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
RELEASED = sorted(ROOT.glob("tests/released_examples/*.md"))
EDITIONS = {"manual": MANUAL, "released": RELEASED}
# What a reader fills in. A bucket becomes a folder, since merely opening one would call S3.
FILLED_IN = {"=FAMILY": "=poisson", "=…": "=poisson", "s3://": ""}


def text_of(page):
    text = page.read_text(encoding="utf-8")
    for placeholder, value in FILLED_IN.items():
        text = text.replace(placeholder, value)
    return text


def label(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def examples(page):
    return [(language, block) for language, block in blocks(page) if language in ("python", "pycon")]


def write_files_shown(pages, folder):
    for page in pages:
        for _, block in blocks(page):
            if named := re.match(r"(?:# @package .*\n)?# ([\w/]+\.(?:py|yaml|csv|txt))\b", block):
                (folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
                (folder / named[1]).write_text(block, encoding="utf-8")


def commands(pages, start):
    """The words of each command that begins with the pattern `start`, in a block or in a sentence."""
    text = "\n".join(map(text_of, pages)).replace("\\\n", " ")
    lines = dict.fromkeys(re.findall(rf"{start}[^`\n&]*", text))
    return [shlex.split(line, comments=True) for line in lines]


def sweep_commands(pages):
    """Each command of `sweeps`, from the module's name on. The Slurm script passes its arguments to one."""
    direct = [words[2:] for words in commands(pages, r"python -m sweeps\.")]
    return direct + [["sweeps.run", *words[1:]] for words in commands(pages, r"infra/sweep\.sbatch ")]


def example_case(page):
    """A page is slow if it runs a sweep, or if it is the first release's and so mostly repeats today's."""
    slow = page in RELEASED or any("sweeps.sweep(" in block for _, block in examples(page))
    return pytest.param(page, id=label(page), marks=[pytest.mark.slow] if slow else [])


@pytest.mark.parametrize("page", [example_case(page) for page in MANUAL + RELEASED if examples(page)])
def test_the_python_examples_run_and_give_the_output_shown(page, tmp_path, monkeypatch):
    write_files_shown(MANUAL if page in MANUAL else RELEASED, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": "__main__"}
    for language, block in examples(page):
        if language == "python":
            exec(compile(block, f"<an example in {label(page)}>", "exec"), names)
        else:
            session = doctest.DocTestParser().get_doctest(block, names, page.name, label(page), 0)
            runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
            outcome = runner.run(session, clear_globs=False)
            assert outcome.attempted > 0
            assert outcome.failed == 0
            names = session.globs


def test_the_numbers_in_the_manuals_sentences_are_right():
    """Each is stated in prose or in a comment, where no example prints it."""
    tutorial, readme = text_of(ROOT / "docs/tutorial.md"), text_of(ROOT / "README.md")
    hundred, million = (pm.Mixture(pm.Gaussian(), [-1, 1], counts=[h, h]) for h in (50, 500_000))
    assert f"= {pm.log1p_chi2(hundred).value:.4f} for 50 unit normals" in readme
    assert f"permmix {pm.__version__}," in readme
    growth = pm.separable_risk(million).value / pm.separable_risk(hundred).value
    assert f"the risk is {growth:,.0f} times as large" in tutorial
    assert f"the gap is still {pm.regret_gap(million, rng=0).value:.1f}." in tutorial

    claims = [x for x, policies in enumerate([7840, 1317, 239, 42, 14, 4, 4, 1]) for _ in range(policies)]
    assert f"{pm.estimators.Robbins()(claims)[0]:.3f}" in text_of(ROOT / "docs/estimators.md")
    overlap = pm.overlap_matrix(pm.Mixture(pm.Gaussian(), [0, 1, 5, 6, 12]))
    assert sorted(pm.expansion(overlap, 3).sets) == [(0, 1), (2, 3), (4,)]


def check_in_a_new_process(sweep_commands, folder):
    # A cluster's nodes have an address set. It is only read here.
    env = os.environ | {"PYTHONPATH": str(ROOT), "RAY_ADDRESS": "127.0.0.1:6379"}
    lines = "\n".join(map(shlex.join, sweep_commands))
    program = [sys.executable, "-m", "tests.test_docs"]
    return subprocess.run(program, input=lines, cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("edition", ["manual", pytest.param("released", marks=pytest.mark.slow)])
def test_every_sweep_command_is_accepted_beside_the_files_shown(edition, tmp_path):
    write_files_shown(EDITIONS[edition], tmp_path)
    (tmp_path / "results").mkdir(exist_ok=True)
    (tmp_path / "results/mlflow.db").touch()
    shown = sweep_commands(EDITIONS[edition])
    assert {words[0] for words in shown} == {"sweeps.run", "sweeps.report", "sweeps.ui"}
    # These show that the check can fail.
    wrong = [["sweeps.run", "grid.sise=1"], ["sweeps.ui", "colour=red"], ["sweeps.report", "--one"]]
    done = check_in_a_new_process(shown + wrong, tmp_path)
    assert done.returncode == 0, done.stderr
    refused = re.findall(r"^refused: (.*)", done.stdout, re.MULTILINE)
    assert refused == list(map(shlex.join, wrong)), done.stderr


@pytest.mark.parametrize("edition", EDITIONS)
def test_the_other_commands_name_scripts_options_and_extras_that_exist(edition):
    pages = EDITIONS[edition]
    scripts = commands(pages, r"python -m (?:benchmarks|tests)\.")
    assert scripts
    for _, _, module, *arguments in scripts:
        source = Path(importlib.util.find_spec(module).origin).read_text(encoding="utf-8")
        if "argparse" not in source:  # It takes its options from another script.
            for shared in re.findall(r"^from benchmarks\.(\w+) import", source, re.MULTILINE):
                source += (ROOT / "benchmarks" / f"{shared}.py").read_text(encoding="utf-8")
        assert [word for word in arguments if word.startswith("--") and f'"{word}"' not in source] == []

    text = "\n".join(map(text_of, pages))
    extras = {extra for listed in re.findall(r"'\.\[([\w,-]+)\]'", text) for extra in listed.split(",")}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert {"test"} <= extras <= project["optional-dependencies"].keys()
    files = re.findall(r"(?:infra|\.ci)/[\w.]*\w", text)
    assert files
    assert [file for file in files if not (ROOT / file).exists()] == []


@pytest.mark.parametrize("page", MANUAL, ids=label)
def test_the_source_files_named_exist(page):
    paths = re.findall(r"`((?:permmix|sweeps|tests|benchmarks|docs)/[\w./]*)`", text_of(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", MANUAL, ids=label)
def test_links_lead_to_a_file_and_a_heading_in_it(page):
    broken = []
    for target, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", text_of(page)):
        path = page.parent / target if target else page
        if not path.exists() or (anchor and anchor not in anchors(path)):
            broken.append(f"{target}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((docs/.*?)\)", text_of(ROOT / "README.md"), re.MULTILINE)
    assert sorted(listed) == sorted(map(label, ROOT.glob("docs/*.md")))


def print_refused_commands():
    """Parse each command on standard input, without computing, drawing or serving."""
    environment.prepare()
    from sweeps import ui
    from sweeps.config import cli
    from sweeps.errors import SweepError
    from sweeps.report import __main__ as report

    parsers = {
        "sweeps.run": cli.requested_sweeps,
        "sweeps.ui": ui.parse_arguments,
        "sweeps.report": report.parse_arguments,
    }
    for line in sys.stdin.read().splitlines():
        module, *arguments = shlex.split(line)
        try:
            parsers[module](arguments)
        except (SweepError, SystemExit) as error:
            if not isinstance(error, SystemExit) or error.code:  # --help exits with 0
                print(f"refused: {line}")
                print(f"{line}: {error}", file=sys.stderr)


if __name__ == "__main__":
    print_refused_commands()
