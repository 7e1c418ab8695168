"""Verdicts on planted curves, where the truth is known."""

import numpy as np
import pyarrow as pa
import pytest

from sweeps.experiments.paper import questions, regrets
from sweeps.experiments.paper.verdicts import (
    CONSISTENT,
    NOT_SUPPORTED,
    OUT_OF_REACH,
    PROVEN,
    SUPPORTED,
)

X = np.geomspace(4, 64, 8)


def table(**columns):
    length = max(np.size(column) for column in columns.values())
    return pa.table(
        {name: np.broadcast_to(column, length) for name, column in {**columns, "status": "ok"}.items()}
    )


@pytest.mark.parametrize(("offset", "word"), [(0, SUPPORTED), (1e-5, CONSISTENT), (0.1, NOT_SUPPORTED)])
def test_a_wrong_limit_is_noticed(offset, word):
    ns = 12 * 10 ** np.arange(7)
    values = {"log1p_chi2": 1 + offset + 1 / ns, "log1p_chi2_error": 1e-13, "limiting_log1p_chi2": 1.0}
    rows = table(design="uniform", design_atoms=2, size=1.0, n=ns)
    for name, column in values.items():  # after `status`, so that they are not taken for settings
        rows = rows.append_column(name, [np.broadcast_to(column, len(ns))])
    assert questions.limit([rows]).verdict.word == word


@pytest.mark.parametrize(("constant", "word"), [(0.5, PROVEN), (37, NOT_SUPPORTED)])
def test_a_mixture_that_broke_the_conjecture_would_be_noticed(constant, word):
    values = {"log1p_chi2": np.log1p([0.1, constant, 0.2]), "log1p_chi2_error": 0.0}
    found = questions.conjecture(
        [table(family="f", size=1.0, n=[2, 3, 4], log_conjectured_scale=0.0, **values)]
    )
    assert found.verdict.word == word
    assert f"{constant:.4f}" in found.measurement
    assert ("no person" in found.verdict.reason) == (word == PROVEN)


@pytest.mark.parametrize(("power", "word"), [(0, PROVEN), (1, NOT_SUPPORTED)])
def test_a_witness_that_grew_like_m_log_m_would_be_noticed(power, word):
    m = np.geomspace(8, 128, 9)
    ends = {"any_n_lower": m * np.log(m) ** power, "any_n_upper": 1.05 * m * np.log(m) ** power}
    assert questions.variance(table(size=m, rate_from_below=m, **ends)).verdict.word == word


@pytest.mark.parametrize(
    ("power", "case_1", "reached", "case_3"),
    [
        (0.5, SUPPORTED, CONSISTENT, CONSISTENT),
        (1, SUPPORTED, SUPPORTED, CONSISTENT),
        (1.5, NOT_SUPPORTED, SUPPORTED, NOT_SUPPORTED),
    ],
)
def test_a_rate_for_the_gap_is_refuted_only_by_gaps_that_outgrow_it(power, case_1, reached, case_3):
    def gaps(h, n):
        rates = np.minimum(h**4, h * np.log(n) ** 1.5)
        values = np.where(h < 1, rates, rates**power) / 10
        columns = {"gap": values, "gap_error": values / 500, "gap_upper": rates + values, "rate": rates}
        return table(size=h, n=n, **{f"worst_regret_{name}": column for name, column in columns.items()})

    ns = 10 ** np.arange(3, 13)
    tails = table(
        design="weak_lp", size=1.0, n=ns, regret_gap=ns**power, regret_gap_error=0.0, regret_rate=ns
    )
    parts = {
        "small_h": gaps(1 / X, 10**9),
        "large_h": gaps(4 * X, 10**9),
        "each_n": gaps(64.0, ns),
        "tails": tails,
    }
    tables = {f"{family}_{key}": part for family in regrets.STATEMENTS for key, part in parts.items()}
    found = list(regrets.regret_gaps(tables))
    assert [one.verdict.word for one in found[:3]] == [case_1, OUT_OF_REACH, case_3]
    assert questions.sharpness("gaussian", tables).verdict.word == reached
