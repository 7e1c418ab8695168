"""Verdicts on planted curves, where the truth is known."""

import numpy as np
import pyarrow as pa
import pytest

from sweeps.experiments.paper import questions, regrets
from sweeps.experiments.paper.verdicts import NOT_SUPPORTED, OUT_OF_REACH, SUPPORTED, between

X = np.geomspace(4, 64, 8)


def table(**columns):
    length = max(np.size(column) for column in columns.values())
    return pa.table(
        {name: np.broadcast_to(column, length) for name, column in {**columns, "status": "ok"}.items()}
    )


@pytest.mark.parametrize(
    ("lower", "upper", "word"),
    [
        (X**2 / 4, 2 * X**2 + X, SUPPORTED),
        (X**3 / 100, X**3, NOT_SUPPORTED),
        (X, 3 * X, NOT_SUPPORTED),
        (X, X**2, OUT_OF_REACH),
        (X**2, X**3, OUT_OF_REACH),
        (X**2 * np.exp([0, -1, -2, -3, -3, -2, -1, 0]), 2 * X**2, OUT_OF_REACH),
        (np.full(8, np.nan), X**2, OUT_OF_REACH),
    ],
)
def test_a_bracket_supports_or_refutes_a_rate_only_with_the_end_that_can(lower, upper, word):
    verdict = between(lower, upper, X**2, X**2)[0]
    assert verdict.word == word
    assert bool(verdict.reason) == (word != SUPPORTED)


@pytest.mark.parametrize(("offset", "word"), [(0, SUPPORTED), (1e-3, NOT_SUPPORTED)])
def test_a_wrong_limit_is_noticed(offset, word):
    ns = 12 * 10 ** np.arange(7)
    values = {"log1p_chi2": 1 + offset + 1 / ns, "log1p_chi2_error": 1e-13, "limiting_log1p_chi2": 1.0}
    rows = table(design="uniform", design_atoms=2, size=1.0, n=ns)
    for name, column in values.items():
        rows = rows.append_column(name, [np.broadcast_to(column, len(ns))])
    found = questions.limit([rows.append_column("log_gaps", [[[-0.1]] * len(ns)])])
    assert found.verdict.word == word


@pytest.mark.parametrize(("growth", "word"), [(0, SUPPORTED), (1, NOT_SUPPORTED)])
def test_a_constant_that_grows_is_noticed(growth, word):
    ns = 10 ** np.arange(1, 7)
    values = {"log1p_chi2": np.log1p(0.5 * np.log(ns) ** growth), "log1p_chi2_error": 0.0}
    found = questions.conjecture([table(family="f", size=1.0, n=ns, log_conjectured_scale=0.0, **values)])
    assert found.verdict.word == word
    assert f"{0.5 * np.log(1e6) ** growth:.4f}" in found.measurement


@pytest.mark.parametrize(
    ("lower", "upper", "word"), [(0, 0, SUPPORTED), (0, 1, OUT_OF_REACH), (1, 1, NOT_SUPPORTED)]
)
def test_m_is_told_from_m_log_m(lower, upper, word):
    m = np.geomspace(8, 128, 9)
    ends = {"any_n_lower": m * np.log(m) ** lower, "any_n_upper": 2 * m * np.log(m) ** upper}
    assert questions.variance(table(size=m, **ends)).verdict.word == word


@pytest.mark.parametrize(("power", "word"), [(0.5, SUPPORTED), (1, SUPPORTED), (1.5, NOT_SUPPORTED)])
def test_a_gap_that_outgrows_its_rate_is_noticed(power, word):
    def gaps(h, n):
        rates = np.minimum(h**4, h * np.log(n) ** 1.5)
        values = np.where(h < 1, rates, rates**power) / 10
        return table(
            design="none", size=h, n=n, regret_gap=values, regret_gap_error=values / 50, regret_rate=rates
        )

    each_n = gaps(64.0, 10 ** np.arange(3, 13))
    parts = {"small_h": gaps(1 / X, 10**9), "large_h": gaps(4 * X, 10**9), "each_n": each_n, "tails": each_n}
    tables = {f"{family}_{key}": part for family in regrets.STATEMENTS for key, part in parts.items()}
    found = list(regrets.regret_gaps(tables))
    assert [one.verdict.word for one in found[:2]] == [word, OUT_OF_REACH]
