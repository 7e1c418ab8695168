import csv
import io
import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from sweeps.export import to_csv


def rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_by_default_every_column_reads_back_exactly(tmp_path):
    values = (10 ** np.random.default_rng(0).uniform(-300, 300, 3)).tolist()
    table = {
        "x": values,
        "note": ['a "b", c', "χ²\nsecond line", "é"],
        "atoms": [[[0.1], [2.0]], [], [[3.0]]],
    }
    to_csv(table, path=tmp_path / "t.csv")
    frame = pd.read_csv(tmp_path / "t.csv", converters={"x": float, "atoms": json.loads})
    assert frame.to_dict("list") == table


def test_rounding_keeps_bounds_true_and_sizes_whole():
    table = {
        "size": [0.0131825674],
        "worst_lower": [10.389],
        "worst_upper": [28.411],
        "worst_proven": [True],
        "partition_diameters": [[1.2301, 0.5]],
    }
    assert rows(to_csv(table, ["size", "worst", "partition_diameters"], digits=3)) == [
        {
            "size": "0.0131825674",
            "worst_lower": "10.3",
            "worst_upper": "28.5",
            "worst_proven": "True",
            "partition_diameters": "[1.24, 0.5]",
        }
    ]


@pytest.mark.parametrize("columns", [None, ["x"], ["x_error", "x"]])
def test_a_rounded_estimate_still_covers_the_stored_one(columns):
    rng = np.random.default_rng(1)
    values, errors = rng.normal(size=200).tolist(), (10 ** rng.uniform(-14, 1, 200)).tolist()
    kinds = rng.choice(["exact", "sampled", "lower_bound"], 200).tolist()
    written = rows(to_csv({"x": values, "x_error": errors, "x_kind": kinds}, columns, digits=3))
    for row, value, error in zip(written, values, errors, strict=True):
        shift = Fraction(repr(value)) - Fraction(row["x"])
        assert abs(shift) + Fraction(repr(error)) <= Fraction(row["x_error"])
        assert shift >= 0 or row["x_kind"] != "lower_bound"


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "  =1", "\t1"])
def test_text_is_never_a_formula_but_numbers_stay_numbers(text):
    assert rows(to_csv({text: [text], "x": [-1.5]})) == [{f"'{text}": f"'{text}", "x": "-1.5"}]


def test_a_path_in_place_of_the_columns_is_explained():
    with pytest.raises(ValueError, match="path="):
        to_csv({"x": [1]}, "table.csv")
