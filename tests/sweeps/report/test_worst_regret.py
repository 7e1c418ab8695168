"""Planted regimes of the worst regret gap are recovered, and reach the report."""

import numpy as np
import pyarrow as pa
import pytest

from sweeps.analysis.groups import by_family
from sweeps.analysis.worst_regret import growth_with_log_n, regret_transitions
from sweeps.report.build import build_report

NS = [10**3, 10**5, 10**8, 10**10, 10**13]


def corner(n):
    return 20 * np.log(n) ** 0.8


def planted(sizes):
    """The slope is 5 up to the size 3, then 2 up to the corner, then 0.7."""
    sizes, ns = np.repeat(sizes, len(NS)), np.tile(NS, len(sizes))
    gaps = sizes**2 * np.minimum(sizes / 3, 1) ** 3 * np.minimum(corner(ns) / sizes, 1) ** 1.3
    settings = {"family": "gaussian", "design": "uniform", "seed": 0}
    return pa.table(
        {name: pa.repeat(value, len(ns)) for name, value in settings.items()}
        | {"size": sizes, "n": ns, "status": ["ok"] * len(ns), "failure": pa.nulls(len(ns), pa.string())}
        | {"worst_regret_gap": gaps, "worst_regret_gap_upper": 50 * gaps}
    )


def test_planted_elbows_and_exponents_are_recovered():
    found = regret_transitions(by_family(planted(np.geomspace(0.01, 1e4, 80)))[0])
    for n, regimes in zip(NS, found.regimes, strict=True):
        assert regimes.first.lower <= 3 * 0.5 ** (1 / 3) <= regimes.first.upper
        assert regimes.second.lower <= corner(n) / 0.75 ** (1 / 1.3) <= regimes.second.upper
        for slope, truth in zip(regimes.slopes, (5, 2, 0.7), strict=True):
            assert abs(slope.value - truth) <= slope.error + 1e-9
    assert found.exponent.value == pytest.approx(0.8, abs=0.01)
    assert growth_with_log_n(found)[1].value == pytest.approx(0.8 * 1.3)


@pytest.mark.parametrize("sizes", [np.geomspace(0.01, 2, 20), np.geomspace(500, 1e4, 20), [5.0]])
def test_sizes_on_one_side_of_the_middle_regime_show_no_elbow(sizes):
    found = regret_transitions(by_family(planted(sizes))[0])
    assert np.isnan([[regimes.first.size, regimes.second.size] for regimes in found.regimes]).all()
    assert np.isnan(growth_with_log_n(found)[1].value)


def test_the_report_shows_the_map_and_the_exponents_beside_the_rates():
    files = build_report(planted(np.geomspace(0.01, 1e4, 30)), {"measures": ["worst_regret"]}).files
    assert {"worst_regret_map.png", "worst_regret.pdf", "worst_regret_elbows.parquet"} <= set(files)
    assert "to the power 1.04 ± 0.01; the rate has 1.5" in files["report.html"].decode()
