"""`python -m sweeps.ui`: whom it answers, and what it shows."""

import json
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from sweeps.ui import parse_arguments

TOY = ("measures=[mine.one]", "report.enabled=false", "grid.n=10")
MEASURE = "def one(point): return {'x': point.size}"


def test_a_copied_folder_is_served_only_to_the_holder_of_the_link(folder, ui):
    folder.write("mine.py", MEASURE)
    folder.sweep(*TOY, "output=cluster")
    (folder.path / "cluster").rename(folder.path / "results")
    folder.write("results/broken/results.parquet", "cut short")
    folder.write("results/s/private.txt", "not an artifact")
    scratch = folder.path.parent / "tmp"
    scratch.mkdir()
    folder.env["TMPDIR"] = str(scratch)
    server = ui()
    run = server.sweeps()["s"]
    key = {"run_id": run["run_id"]}
    assert server.artifact(run, "results.parquet") == (folder.path / "results/s/results.parquet").read_bytes()
    listed = server.api(f"artifacts/list?run_id={run['run_id']}")["files"]
    assert {file["path"] for file in listed} == {"results.parquet", "settings.yaml"}

    requests = [
        ("/", None),
        ("/health", None),
        ("/version", None),
        ("/static-files/manifest.json", None),
        (f"/get-artifact?path=results.parquet&run_uuid={run['run_id']}", None),
        (f"/api/2.0/mlflow/runs/get?run_id={run['run_id']}", None),
        ("/graphql", {"query": "{__typename}"}),
        ("/ajax-api/2.0/mlflow/runs/delete", key),
        ("/ajax-api/2.0/mlflow/runs/log-batch", key | {"tags": [{"key": "by", "value": "another user"}]}),
    ]
    wrong = [{}, {"Authorization": "Bearer é"}, {"Cookie": f"permmix-{server.port}={server.token[:-1]}"}]
    for route, body in requests:
        for headers in wrong:
            status, content, answered = server.ask(route, body, **headers)
            assert (status, answered["Set-Cookie"]) == (403, None), route
            assert b"link that sweeps.ui printed" in content
    assert server.ask("/?token=")[0] == server.ask("/", method="OPTIONS")[0] == 403
    assert server.sweeps() == {"s": run}

    # The link sets a cookie, which serves the page itself and no page on another port.
    status, _, answered = server.ask(f"/?token={server.token}")
    assert status == 200
    cookie = answered["Set-Cookie"].partition(";")[0]
    assert server.ask("/health", Cookie=cookie, Sec_Fetch_Site="same-origin")[0] == 200
    assert server.ask("/health", Cookie=cookie, Sec_Fetch_Site="same-site")[0] == 403
    assert server.ask("/health", Cookie=cookie, Origin="http://127.0.0.1:1")[0] == 403
    assert (
        server.ask(f"/ajax-api/2.0/mlflow/runs/get?run_id={run['run_id']}", Cookie=cookie, Host="other")[0]
        == 403
    )

    # Its holder can only browse and annotate.
    assert server.ask("/ajax-api/3.0/mlflow/assistant/config", Cookie=cookie)[0] == 404
    server.api("experiments/create", {"name": "another"}, status=403)
    metrics = {"metrics": [{"key": "points", "value": -1, "timestamp": 2**41, "step": 1}]}
    for change in (metrics, {"params": [{"key": "new", "value": "x"}]}):
        server.api("runs/log-batch", key | change | {"tags": []}, status=403)
    server.api("runs/log-batch", json.dumps(key | metrics), status=403)  # MLflow also reads JSON in a string.
    server.api("runs/log-metric", key | metrics["metrics"][0], status=403)
    server.api("runs/update", key | {"status": "FAILED"}, status=403)
    server.api("runs/update", key | {"run_name": "renamed"})
    server.api("runs/log-batch", key | {"tags": [{"key": "seen", "value": "yes"}]})
    assert server.sweeps()["renamed"]["tags"]["seen"] == "yes"
    server.api("runs/set-tag", key | {"key": "verdict", "value": "for the paper"})
    assert "for the paper" in (folder.path / "results/mlflow.json").read_text()

    places = [path for path in folder.path.parent.rglob("*") if path.is_file()]
    places += [Path(f"/proc/{pid}/{name}") for pid in folder.processes() for name in ("cmdline", "environ")]
    assert not [path for path in places if server.token.encode() in path.read_bytes()]

    os.killpg(server.process.pid, signal.SIGINT)
    said = server.process.communicate(timeout=60)[1].splitlines()
    assert [line[:26] for line in said] == ["MLflow: broken is left out", "MLflow: adding s."]
    assert server.process.returncode == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(server.port)))
    assert not folder.processes()
    assert not [*folder.home.iterdir(), *scratch.iterdir()]
    assert {path.name for path in folder.path.iterdir()} == {"mine.py", "results"}


@pytest.mark.slow
def test_edits_in_the_page_outlive_a_move_and_a_damaged_database(folder, ui):
    folder.write("mine.py", MEASURE)
    for name in ("kept", "unwanted"):
        folder.sweep(*TOY, "tracking.enabled=true", f"name={name}")
    first = ui()
    runs = first.sweeps()
    first.api("runs/update", {"run_id": runs["kept"]["run_id"], "run_name": "renamed"})
    first.api(
        "runs/set-tag", {"run_id": runs["kept"]["run_id"], "key": "mlflow.note.content", "value": "Fig. 2"}
    )
    first.api("runs/delete", {"run_id": runs["unwanted"]["run_id"]})
    first.process.kill()
    first.process.communicate()

    shutil.move(folder.path / "results", folder.path / "moved")
    os.truncate(folder.path / "moved/mlflow.db", 50_000)
    second = ui("output=moved")
    assert second.token != first.token
    (run,) = second.sweeps().values()
    assert (run["run_name"], run["tags"]["mlflow.note.content"]) == ("renamed", "Fig. 2")
    assert run["start_time"] == runs["kept"]["start_time"]
    assert (
        second.artifact(run, "results.parquet") == (folder.path / "moved/kept/results.parquet").read_bytes()
    )
    assert "mlflow.db is damaged" in second.stop()
    assert not (folder.path / "results").exists()


def test_an_absent_folder_is_named(folder):
    assert "there is no folder" in folder.run("output=absent", module="sweeps.ui", status=2)


def test_arguments_are_read_without_side_effects():
    assert parse_arguments([]) == (Path("results").resolve(), None)
    assert parse_arguments(["port=8000", "output=~/a=b"]) == (Path.home().resolve() / "a=b", 8000)
    for wrong in ("port=0", "port=x", "results", "output=s3://bucket/results"):
        with pytest.raises(SystemExit):
            parse_arguments([wrong])
