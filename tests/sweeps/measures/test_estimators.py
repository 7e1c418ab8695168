import pyarrow.parquet as pq
import pytest

SWEEP = ("measures=[estimators]", "grid.size=3", "grid.n=[20,40]", "estimators.rtol=0.2")


def test_a_users_estimator_is_scored_beside_a_built_in_one_and_follows_its_code(folder):
    folder.write("mine.py", "def rule(x):\n    return x\n")
    sweep = (*SWEEP, "estimators.names=[observation,mine.rule]", "design=[two_point,bounded]")
    assert "4 computed" in folder.sweep(*sweep, "report.enabled=true")
    rows = folder.table().to_pylist()
    for row in rows:
        assert row["mine_rule_mse"] == row["observation_mse"]
        assert abs(row["observation_mse"] - row["n"]) < 4 * row["observation_mse_error"]
        assert row["pi_mse"] < row["separable_mse"]
    totals = pq.read_table(folder.path / "results/s/total_regret.parquet").to_pylist()
    assert len(totals) == 4
    for total in totals:
        best = max((row for row in rows if row["n"] == total["n"]), key=lambda row: row["mine_rule_vs_pi"])
        assert (total["vs_pi"], total["kind"]) == (best["mine_rule_vs_pi"], "lower estimate")
        assert total["vs_pi_design"].startswith(best["design"])
    page = (folder.path / "results/s/report.html").read_text(encoding="utf-8")
    assert "lower estimates" in page
    assert 'id="estimators"' in page
    assert 'id="measures"' not in page

    folder.write("mine.py", "def rule(x):\n    return 0 * x\n")
    assert "4 computed" in folder.sweep(*sweep)
    assert all(row["mine_rule_mse"] > 2 * row["n"] for row in folder.table().to_pylist())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["measures=[estimators]", "grid.n=1e7"], "grid.n must be at most 1,000,000"),
        ([*SWEEP, "estimators.names=[npmel]"], "Did you mean npmle?"),
        ([*SWEEP, "estimators.names=[robbins]"], "Poisson"),
        (["design=subexponential"], "Poisson rates"),
        (["design=weak_lp", "measures=[bounds]"], "leaves the class"),
        (["experiment=paper", "grid.n=10"], "decides grid itself"),
    ],
)
def test_settings_that_cannot_work_are_refused(folder, arguments, cause):
    assert cause in folder.run(*arguments, status=2)
    assert not (folder.path / "results").exists()
