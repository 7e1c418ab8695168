import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from sweeps.tracking.client import open_experiment
from sweeps.tracking.folders import read_folder


def test_an_experiment_is_cached_and_tracked_sweeps_and_one_summary(folder):
    folder.write(
        "conf/experiment/small.yaml",
        """
        name: sparse_means
        sweeps:
          risks: >-
            design=signals design.signals=50 grid.size=[5,7] grid.n=1000 measures=[estimators]
            estimators.names=[james_stein,npmle] estimators.rtol=0.2
        """,
    )
    command = ("--config-dir=conf", "experiment=small", "cluster=serial")
    assert "PI oracle" in folder.run(*command)
    summary = pq.read_table(folder.path / "results/sparse_means/summary.parquet").to_pylist()
    risks = {row["estimator"]: row["mse"] for row in summary if row["size"] == 5}
    assert risks["james_stein"] == pytest.approx(557, rel=0.02)
    assert risks["PI oracle"] < risks["separable oracle"] == pytest.approx(45.3, abs=0.05)
    assert 47 < risks["npmle"] < 58
    assert 'id="risks"' in (folder.path / "results/sparse_means/report.html").read_text(encoding="utf-8")

    assert "2 reused, 0 computed" in folder.run(*command)
    with open_experiment(folder.path / "results") as (client, experiment):
        runs = {run.info.run_name: run.info.run_id for run in client.search_runs([experiment])}
        assert len(client.search_runs([experiment])) == len(runs)
        assert {"sparse_means", "sparse_means-risks"} <= runs.keys()
        assert "summary.parquet" in {file.path for file in client.list_artifacts(runs["sparse_means"])}


def test_a_summary_of_the_first_release_opens_with_its_own_verdicts(tmp_path):
    shutil.copy(Path(__file__).with_name("paper_summary_v1.parquet"), tmp_path / "summary.parquet")
    table = read_folder(tmp_path).table
    assert table.column_names == ["claim", "prediction", "measurement", "verdict", "reason"]
    assert table["verdict"].to_pylist() == 28 * ["supported"] + ["out of reach"] + 2 * ["not supported"]


@pytest.mark.slow
def test_the_paper_is_checked_with_one_command(folder):
    process = folder.start("experiment=paper", "tracking.enabled=false")
    out, err = process.communicate(timeout=2400)
    assert process.returncode == 0, out + err
    rows = pq.read_table(folder.path / "results/paper/summary.parquet").to_pylist()
    words = {row["claim"]: row["verdict"] for row in rows}
    assert set(words.values()) == {"proven", "supported", "consistent"}
    assert words["Corollary 1.6: normal means"] == words["Corollary 1.6: Poisson from 0"] == "supported"
    assert words["Corollary 1.6: ball, d = 3"] == "consistent"
    assert words["Normal variance"] == words["Section 4's conjecture"] == "proven"
    assert all(row["reason"] for row in rows if row["verdict"] != "supported")
