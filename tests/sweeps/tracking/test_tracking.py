"""The built-in measures end to end, and their runs in MLflow."""

import math
import re
import socket
import subprocess

import pytest

import permmix as pm
from permmix.designs import DESIGNS
from sweeps.tracking.client import logged_in, open_experiment

TRACKED = ("tracking.enabled=true", "family=poisson", "design=two_point")


def runs_in(output):
    with open_experiment(output) as (client, experiment):
        return client, client.search_runs([experiment])


def test_a_sweep_holds_the_librarys_numbers_and_is_logged_once(folder):
    # Characters that mean something in a URL.
    output = folder.path / "odd %41?#é"
    folder.sweep(*TRACKED, f"output={output}")
    table = folder.table(output / "s")
    row = table.to_pylist()[-1]
    space = pm.Interval(pm.Poisson(), 0, 2)
    mixture, worst = DESIGNS["two_point"]()(space, 100, None), pm.worst_case(space, 100)
    assert (row["size"], row["n"], row["status"]) == (2, 100, "ok")
    assert row["log1p_chi2"] == pytest.approx(pm.log1p_chi2(mixture).value)
    assert row["log_gaps"] == pytest.approx(list(pm.spectrum(mixture).log_gaps))
    assert (row["worst_lower"], row["worst_upper"]) == pytest.approx((worst.lower, worst.upper))
    assert row["witness_atoms"] == [[atom] for atom in worst.witness.atoms]
    assert row["any_n_upper"] == pytest.approx(pm.worst_case(space).upper)
    assert 0 < row["regret_gap"] < row["regret_gap_bound"]
    assert len(row["partition_diameters"]) == 8

    assert "4 reused" in folder.sweep(*TRACKED, f"output={output}")
    client, runs = runs_in(output)
    assert sorted(run.info.run_name for run in runs) == ["s", "s n=10", "s n=100"]
    assert {run.info.status for run in runs} == {"FINISHED"}
    sweep, _, curve = sorted(runs, key=lambda run: run.info.run_name)
    assert (sweep.data.params["family"], sweep.data.metrics["computed"]) == ("poisson", 4)
    artifacts = {artifact.path for artifact in client.list_artifacts(sweep.info.run_id)}
    assert {"results.parquet", "phase_map.png", "bracket.pdf", "settings.yaml"} <= artifacts
    history = client.get_metric_history(curve.info.run_id, "log10_worst_lower")
    assert [m.value for m in history] == [math.log10(v) for v in table["worst_lower"].to_pylist()[1::2]]
    assert list(folder.path.iterdir()) == [output]
    assert not list(folder.home.iterdir())


def test_bounds_is_not_redone_for_another_design_or_seed(folder):
    out = folder.sweep(
        "--multirun", "measures=[bounds]", "design=two_point,uniform", "seed=0,1", "grid.size=1", "grid.n=10"
    )
    assert re.findall(r"(\d) computed", out) == ["1", "0", "0", "0"]


def test_a_rerun_restores_runs_that_were_deleted(folder):
    folder.write("mine.py", "def one(point): return {'x': 1}")
    sweep, output = (*TRACKED, "measures=[mine.one]", "report.enabled=false"), folder.path / "results"
    folder.sweep(*sweep)
    client, runs = runs_in(output)
    identity = runs[0].data.tags["table"]
    assert logged_in(output, identity)
    assert not logged_in(output, "another")
    client.delete_experiment(runs[0].info.experiment_id)
    assert not logged_in(output, identity)
    for run in runs_in(output)[1]:
        client.delete_run(run.info.run_id)
    assert not logged_in(output, identity)
    folder.sweep(*sweep)
    assert [run.info.status for run in runs_in(output)[1]] == ["FINISHED"] * 3


def test_a_broken_database_costs_no_result(folder):
    folder.write("results/mlflow.db", "not a database")
    folder.write("mine.py", "def one(point): return {'x': 1}")
    assert "MLflow was not updated" in folder.sweep(*TRACKED, "measures=[mine.one]")
    assert len(folder.table()) == 4


def test_the_ui_refuses_a_folder_without_runs(folder):
    assert "no mlflow.db" in folder.run("output=absent", module="sweeps.ui", status=2)


@pytest.mark.slow
def test_the_link_opens_on_the_runs(folder, tmp_path, require):
    require("chromium")
    folder.write("mine.py", "def one(point): return {'x': 1}")
    folder.sweep(*TRACKED, "measures=[mine.one]", "name=findable")
    server = folder.start(module="sweeps.ui")
    link, port = re.search(r"http://127\.0\.0\.1:(\d+)\S+", server.stdout.readline()).group(0, 1)
    browser = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'browser'}"]
    browser += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1400,900"]
    browser += ["--virtual-time-budget=30000", "--dump-dom", link]
    assert "findable" in subprocess.run(browser, capture_output=True, text=True, timeout=180).stdout
    server.terminate()
    server.communicate(timeout=60)
    folder.wait_until(lambda: not folder.processes(), seconds=20)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(port)))
    assert not list(folder.home.iterdir())
