"""Do the tests notice a flipped sign? `python -m tests.mutants [--seed 0] [PATH ...]`

In a copy of the project, one + or − at a time is flipped, in a value or index: one in each compiled kernel,
and one in the function of each other module that has the most, if eight or more. Its tests must then fail.
"""

import argparse
import ast
import random
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parent.parent
FLIPPED = {ast.Add: ast.Sub, ast.Sub: ast.Add}
TOP = [
    f"tests/test_{name}.py" for name in ("spectra", "laplacian", "pairwise", "expansion", "spaces", "chi2")
]
TESTS = {
    "bounds": ["tests/bounds"],
    "decisions": ["tests/decisions"],
    "designs": ["tests/designs"],
    "estimators": ["tests/estimators"],
    "families": ["tests/test_pairwise.py", "tests/families", "tests/test_spectra.py", "tests/decisions"],
    "_matching": ["tests/test_permanent.py", "tests/test_chi2.py", "tests/matching", "tests/decisions"],
}


def signs(function):
    return [node for node in ast.walk(function) if type(getattr(node, "op", None)) in FLIPPED]


def kernels(tree):
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and signs(node)]
    compiled = [
        one
        for one in functions
        if any(ast.unparse(d).startswith(("njit", "kernel")) for d in one.decorator_list)
    ]
    busiest = max(functions, key=lambda one: len(signs(one)), default=None)
    return compiled or ([busiest] if busiest and len(signs(busiest)) >= 8 else [])


def pytest(copy, *arguments):
    command = [sys.executable, "-B", "-m", "pytest", "-x", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=copy, capture_output=True, text=True)


@cache
def quickest_first(copy, *tests):
    run = pytest(copy, "--durations=0", "--durations-min=0", *tests)
    assert run.returncode == 0, f"{tests} fail with no mutant"
    return re.findall(r"^[\d.]+s call +(.+)$", run.stdout, re.MULTILINE)[::-1]


def passes(copy, tests):
    hangs = "-o", "faulthandler_timeout=60", "-o", "faulthandler_exit_on_timeout=true"
    status = pytest(copy, *hangs, *tests).returncode
    assert status not in (4, 5), "pytest did not find the tests"
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("paths", nargs="*", default=["permmix"])
    args = parser.parse_args()
    survivors = 0
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(
            shutil.copytree(ROOT, Path(scratch, "copy"), ignore=shutil.ignore_patterns(".*", "results"))
        )
        for path in sorted(
            p for p in copy.glob("permmix/**/*.py") if any(p.is_relative_to(copy / a) for a in args.paths)
        ):
            name, source = path.relative_to(copy), path.read_text(encoding="utf-8")
            tests = TESTS.get(
                name.parts[1], [*TOP, "tests/test_permanent.py", "tests/designs", "tests/families"]
            )
            tree = ast.parse(source)
            for function in kernels(tree):
                ordered = quickest_first(copy, *tests)
                node = random.Random(f"{args.seed} {function.name}").choice(signs(function))
                before, node.op = ast.unparse(node), FLIPPED[type(node.op)]()
                path.write_text(ast.unparse(tree), encoding="utf-8")
                survived = passes(copy, ordered)
                path.write_text(source, encoding="utf-8")
                node.op = FLIPPED[type(node.op)]()
                survivors += survived
                verdict = "SURVIVED" if survived else "caught"
                print(f"{verdict:8} {name}:{node.lineno} {function.name}: {before[:90]}", flush=True)
    return int(survivors > 0)


if __name__ == "__main__":
    sys.exit(main())
