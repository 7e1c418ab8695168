import math
import os
import re
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from sweeps.export import to_latex

AWKWARD = [
    r"50% of a_b & {c} #1 $x^2$ ~ \input{secret} \\",
    "[1cm] <a|b> -- 'q' `r` \"s\"",
    "*|θ| ≤ 2, χ², λ₂, Rényi, Erdős, 名, 🙂",
    "two\n\nlines\x00",
]


def body(latex):
    """The cells of each row after the heading."""
    rows = [line.removesuffix(r" \\").split(" & ") for line in latex.splitlines() if line.endswith(r"\\")]
    return rows[1:]


def exact(text):
    """A printed number as a fraction."""
    return Fraction(re.sub(r" \\times 10\^\{(.*)\}", r"e\1", text.strip("$ ")))


def cell(digits=3, name="x", **columns):
    return body(to_latex({key: [value] for key, value in columns.items()}, [name], digits))[0][0]


@pytest.mark.parametrize("digits", [1, 2, 3, 6, 15])
def test_a_printed_bracket_is_the_narrowest_that_contains_the_stored_one(digits):
    rng = np.random.default_rng(digits)
    ends = rng.choice([-1, 1], (200, 2)) * 10 ** rng.uniform(-12, 12, (200, 2))
    edges = [
        [0.9999999, 9.9999999],
        [1.0, 1000.0],
        [5e-324, 1.7e308],
        [np.nextafter(1, 0), np.nextafter(1, 2)],
    ]
    ends = np.sort(np.vstack([ends, edges])).tolist()
    table = {"worst_lower": [pair[0] for pair in ends], "worst_upper": [pair[1] for pair in ends]}
    for (text,), stored in zip(body(to_latex(table, ["worst"], digits)), ends, strict=True):
        low, high = map(exact, text.strip("$[]").split(", "))
        lower, upper = (Fraction(repr(end)) for end in stored)
        unit = Fraction(10) ** (1 - digits)
        assert 0 <= lower - low <= abs(lower) * unit
        assert 0 <= high - upper <= abs(upper) * unit


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        *[(name, "$1.23$") for name in ("worst_lower", "my_lower_bound", "partition_diameters_floor")],
        *[(name, "$1.24$") for name in ("worst_upper", "bound_series", "regret_gap_bound", "x_error")],
        *[(name, "$1.24$") for name in ("partition_diameters", "worst_tv_bound", "worst_regret_gap_upper")],
    ],
)
def test_a_bound_alone_rounds_in_its_safe_direction(name, shown):
    assert [cell(name=name, **{name: value}) for value in (1.2301, 1.2399)] == [shown, shown]


def test_a_rate_rounds_to_nearest_unless_told_otherwise():
    table = {"rate_finite": [1.2301, 1.2399]}
    assert body(to_latex(table, ["rate_finite"])) == [["$1.23$"], ["$1.24$"]]
    assert body(to_latex(table, ["rate_finite"], rounding={"rate_finite": "down"})) == [["$1.23$"]] * 2


def test_a_printed_estimate_covers_the_stored_one_with_two_digits_of_error():
    rng = np.random.default_rng(0)
    values = rng.choice([-1, 1], 300) * 10 ** rng.uniform(-9, 9, 300)
    errors = np.abs(values) * 10 ** rng.uniform(-7, 2, 300)
    rows = body(to_latex({"x": values, "x_error": errors, "x_kind": ["sampled"] * 300}, ["x"]))
    for (text,), value, error in zip(rows, values.tolist(), errors.tolist(), strict=True):
        centre, radius, power = re.fullmatch(r"\$\(?(\S+) \\pm ([\d.]+)(?:\)(.*))?\$", text).groups("")
        assert len(centre.partition(".")[2]) == len(radius.partition(".")[2])
        centre, radius = exact(centre + power), exact(radius + power)
        assert abs(centre - Fraction(value)) + Fraction(error) <= radius <= 1.16 * error


@pytest.mark.parametrize(
    ("value", "error", "kind", "shown"),
    [
        (12.3456, 1e-13, "exact", "$12.3$"),
        (12.3456, 0.002, "sampled", r"$12.3456 \pm 0.0020$"),
        (12.3456, 3.21, "asymptotic", r"$12.3 \pm 3.3$"),
        (-0.0004, 0.31, "sampled", r"$0.00 \pm 0.32$"),
        (1.23456e-7, 2e-9, "sampled", r"$(1.235 \pm 0.021) \times 10^{-7}$"),
        (0.0, 0.0, "exact", "$0$"),
        (1.239, 0.5, "lower_bound", "$[1.23, 1.74]$"),
        (1.239, math.inf, "lower_bound", r"$[1.23, \infty]$"),
        (1.239, math.inf, "sampled", r"$1.24 \pm \infty$"),
        (math.inf, 0.0, "exact", r"$\infty$"),
        ([1.239, 2.0], [0.5, 0.0], "sampled", r"($1.24 \pm 0.51$, $2.00$)"),
        (None, None, None, "--"),
    ],
)
def test_an_estimate_shows_the_digits_that_its_error_supports(value, error, kind, shown):
    assert cell(x=value, x_error=error, x_kind=kind) == shown


def test_an_estimated_bound_allows_for_an_error_that_is_not_shown():
    assert cell(name="tv_bound", tv_bound=0.122999, tv_bound_error=1e-5) == "$0.124$"


def test_a_point_is_named_with_more_digits_than_its_results():
    table = {"size": [2.0, 0.0131825674, 2500.0, 1e-5], "n": [100, 10**6, 1234567, 12 * 10**11]}
    assert body(to_latex(table, ["size", "n"])) == [
        ["$2$", "$100$"],
        ["$0.0131826$", "$10^{6}$"],
        ["$2500$", "$1234567$"],
        ["$10^{-5}$", r"$1.2 \times 10^{12}$"],
    ]


def test_only_unproven_bounds_get_a_dagger_and_a_note():
    table = {"worst_lower": [1.0] * 2, "worst_upper": [2.0] * 2, "bound_series": [3.0] * 2}
    columns = ["worst", "worst_upper", "bound_series"]
    proven, unproven, note = body(to_latex(table | {"worst_proven": [True, False]}, columns))
    assert ["dagger" in text for text in proven + unproven] == [False] * 3 + [True] * 3
    assert "Not proven" in note[0]
    assert "dagger" not in to_latex(table | {"worst_proven": [True, None]}, columns)


def test_pandas_gives_the_same_table():
    table = pa.table(
        {"family": ["a", "b"], "n": [10, 100], "x_lower": [0.1234, None], "x_upper": [0.5, None]}
    )
    frame, columns = table.to_pandas().astype({"family": "category"}), ["family", "n", "x"]
    assert to_latex(frame, columns) == to_latex(frame.set_index("n"), columns) == to_latex(table, columns)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": ["wrost_lower"]}, "Similar ones are worst_lower"),
        ({"columns": []}, "at least one"),
        ({"columns": ["worst_lower"], "digits": 0}, "digits"),
        ({"columns": ["worst_lower"], "digits": 2.5}, "digits"),
        ({"columns": ["worst_lower"], "rounding": {"worst_lower": "left"}}, "'left'"),
        ({"columns": ["worst_lower"], "rounding": {"other": "up"}}, "'other'"),
        ({"columns": ["worst_lower"], "headings": {"other": "x"}}, "'other'"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        to_latex({"worst_lower": [1.0]}, **arguments)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_pdflatex_compiles_the_table_and_sets_users_text_as_text(tmp_path):
    every_character = "".join(map(chr, [*range(0x20, 0x180), *range(0x391, 0x3CA), *range(0x2010, 0x2090)]))
    table = {
        AWKWARD[0]: AWKWARD,
        "note": [every_character, "≤ ≥ ≠ ≈ ≍ ∞ √ ∈ ∧ ∨ → ℓ −", "", None],
        "n": [2, 10**6, 10**13, 5],
        "worst_lower": [0.0, 1e-30, 1.5, None],
        "worst_upper": [math.inf, 1e30, None, None],
        "worst_proven": [True, False, True, None],
        "x": [1.0, 1e-9, math.nan, 2.0],
        "x_error": [0.1, 1e-10, 0.0, math.inf],
        "witness_atoms": [[[0.0], [1.5]], [], None, [[1.0, 2.0]]],
    }
    columns = [AWKWARD[0], "note", "n", "worst", "worst_proven", "x", "witness_atoms"]
    (tmp_path / "secret.tex").write_text(r"\errmessage{the text was run}")
    for preamble, booktabs in (("", False), (r"\usepackage{booktabs}", True)):
        latex = to_latex(table, columns, booktabs=booktabs)
        assert latex.isascii()
        document = rf"\documentclass{{article}}{preamble}\begin{{document}}"
        (tmp_path / "t.tex").write_text(f"{document}\n{latex}\\end{{document}}")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "t.tex"]
        run = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"HOME": str(tmp_path)}, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout
        assert "Missing character" not in (tmp_path / "t.log").read_text(encoding="latin-1")


def test_a_bound_that_was_renamed_for_its_heading_still_rounds_safely():
    table = {"lower bound": [10.389], "Upper (Poisson)": [28.411], "χ²": [10.389]}
    assert r"$10.3$ & $28.5$ & $10.4$ \\" in to_latex(table, list(table))


def test_a_bound_that_is_an_estimate_gets_a_dagger_unless_it_is_exact():
    kinds = ["exact", "asymptotic", "sampled"]
    parts = {"": [0.5] * 3, "_error": [1e-9] * 3, "_kind": kinds}
    table = {name + suffix: part for name in ("kl", "kl_bound") for suffix, part in parts.items()}
    lines = to_latex(table, ["kl_bound"]).splitlines()
    assert ["dagger" in line for line in lines[4:7]] == [False, True, True]
    assert "Not proven" in lines[-2]
    assert "dagger" not in to_latex(table, ["kl"])


def test_a_lower_bound_with_no_error_does_not_look_like_a_value():
    table = {"x": [1.239], "x_error": [None], "x_kind": ["lower_bound"]}
    assert r"$[1.23, \mbox{--}]$" in to_latex(table, ["x"])
