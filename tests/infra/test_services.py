"""S3 and an MLflow server on PostgreSQL, run with the commands and environments of infra/compose.yaml."""

import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

import pytest

import sweeps
from tests.sweeps.conftest import FLAG

pytestmark = pytest.mark.slow
SECRETS = {name: secrets.token_hex(12) for name in ("S3_ACCESS_KEY", "S3_SECRET_KEY", "POSTGRES_PASSWORD")}
SERVER = "http://127.0.0.1:5000"
SWEEP = (
    "cluster=serial",
    "measures=[mine.measure]",
    "grid.size=lin:1:4:4",
    "grid.n=10",
    "report.enabled=false",
    "name=s",
)
MEASURES = """
import os, time

def measure(point):
    while point.size > 2 and flag("stall"):
        time.sleep(0.05)
    time.sleep(0.3)
    return {"x": point.rng.random()}

def leaks(point):
    raise RuntimeError(os.environ["AWS_SECRET_ACCESS_KEY"])
"""
MLFLOW = f"""
import json, mlflow
client = mlflow.MlflowClient("{SERVER}", "{SERVER}")
experiment = client.get_experiment_by_name("permmix").experiment_id
"""
RUNS = """
runs = client.search_runs([experiment])
files = lambda run: [file.path for file in client.list_artifacts(run.info.run_id)]
print(json.dumps({run.info.run_name: [run.info.status, files(run), str(run.data)] for run in runs}))
"""


def start_postgres(site, password):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    script = f"""
        install -d -o postgres $TMPDIR/postgres && cd $TMPDIR/postgres && echo $PGPASSWORD >password
        run() {{ setpriv --reuid=postgres --regid=postgres --clear-groups {programs}/"$@"; }}
        run initdb --no-sync --username=mlflow --pwfile=password --auth=scram-sha-256 data &&
        run pg_ctl --wait --pgdata=data --options="-k $PWD -F" start &&
        run createdb --host=postgres --username=mlflow mlflow
    """
    site["head"].run("bash", "-c", script, PGPASSWORD=password)


@pytest.fixture(scope="module")
def services(site, require):
    require("weed", "docker-compose", "pg_ctlcluster", modules=["boto3", "psycopg2"])
    render = ["docker-compose", "--file", site.root / "infra/compose.yaml", "config", "--format=json"]
    compose = json.loads(subprocess.check_output(render, env=site.env | SECRETS))["services"]
    head = site["head"]
    data = [word.replace("/data", site.scratch) for word in compose["s3"]["command"]]
    head.start("weed", *data, **compose["s3"]["environment"])
    start_postgres(site, compose["postgres"]["environment"]["POSTGRES_PASSWORD"])
    site.wait_until(lambda: head.listens(8333))
    head.run(*compose["bucket"]["command"], **compose["bucket"]["environment"])
    site.env |= {key: value for key, value in compose["head"]["environment"].items() if key.startswith("AWS")}
    site.env |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}  # as in the Dockerfile
    site.mlflow = head.start(*compose["mlflow"]["command"], **compose["mlflow"]["environment"])
    (site.work / "mine.py").write_text(MEASURES + FLAG)
    site.sweep(*SWEEP, "output=serial", "tracking.enabled=false")
    site.expected = sweeps.load(site.work / "serial/s")
    site.wait_until(lambda: head.listens(5000) or site.mlflow.poll() is not None)
    assert site.mlflow.poll() is None, site.mlflow.log.read_text()
    assert status_of(site, "/health") == 200  # The port opens before the application has loaded.
    return site


def status_of(site, route, host="127.0.0.1:5000"):
    ask = f"""
import http.client
connection = http.client.HTTPConnection("127.0.0.1", 5000)
connection.request("GET", "{route}", headers={{"Host": "{host}"}})
print(connection.getresponse().status)
"""
    return int(site["head"].run(sys.executable, "-c", ask))


def runs(site, first=""):
    return json.loads(site["head"].run(sys.executable, "-c", MLFLOW + first + RUNS).splitlines()[-1])


def test_a_sweep_in_s3_survives_a_kill_and_is_tracked_on_the_server(services):
    sweep = (*SWEEP, "output=s3://permmix/a folder", f"tracking.uri={SERVER}", "report.enabled=true")
    (services.work / "stall.flag").touch()
    driver = services.start_sweep(*sweep)
    services.wait_until(lambda: "to compute" in driver.log.read_text() or driver.poll() is not None)
    services.wait_until(lambda: len(services.table("s3://permmix/a folder/s")) == 2)
    os.kill(int(Path(f"/proc/{driver.pid}/task/{driver.pid}/children").read_text()), 9)
    (services.work / "stall.flag").unlink()
    out = services.sweep(*sweep)
    assert "2 reused, 2 computed" in out
    assert f"Browse:  {SERVER}/#/experiments/" in out
    assert services.table("s3://permmix/a folder/s").equals(services.expected)
    status, files, _ = runs(services)["s"]
    assert status == "FINISHED"
    assert {"results.parquet", "settings.yaml", "report.html"} <= set(files)
    assert not list(services.work.glob("results/mlflow.db"))


def test_the_server_has_no_assistant_and_answers_to_its_own_names_only(services):
    experiment = "/ajax-api/2.0/mlflow/experiments/get?experiment_id=0"
    assert status_of(services, "/") == status_of(services, experiment, "mlflow:5000") == 200
    assert status_of(services, experiment, "example.invalid") == 403
    assert status_of(services, "/ajax-api/3.0/mlflow/assistant/config") == 404


def test_a_server_that_is_down_or_lost_its_experiment_is_filled_in_by_a_rerun(services):
    sweep = (*SWEEP[:-1], "name=late", "output=late")
    out = services.sweep(*sweep, "tracking.uri=http://127.0.0.1:5001")
    assert out.index("nothing answers") < out.index("4 computed") < out.index("MLflow was not updated")
    assert sweeps.load(services.work / "late/late").equals(services.expected)
    services.sweep(*SWEEP, "output=serial", f"tracking.uri={SERVER}")
    assert runs(services, first="client.delete_experiment(experiment)") == {}
    assert "4 reused" in services.sweep(*sweep, f"tracking.uri={SERVER}")
    assert runs(services)["late"][0] == "FINISHED"


def test_credentials_reach_no_table_run_setting_or_log(services):
    key, secret = SECRETS["S3_ACCESS_KEY"], SECRETS["S3_SECRET_KEY"]
    login = "a-password-in-a-url"
    sweep = (
        "cluster=serial",
        "measures=[mine.leaks]",
        "grid.size=1",
        "grid.n=10",
        "name=leaky",
        "report.enabled=false",
    )
    said = services.sweep(
        *sweep,
        f"output=s3://{key}:{secret}@permmix/keys",
        f"tracking.uri=http://me:{login}@127.0.0.1:5000",
        status=1,
    )
    said += services.sweep(*sweep, f"tracking.uri=http://me:{login}@127.0.0.1:5001", status=1)
    table = services.table("s3://permmix/keys/leaky")
    assert "RuntimeError: ***" in table["failure"][0].as_py()
    said += f"{table.to_pylist()} {table.schema.metadata} {runs(services)['leaky']}"
    said += "".join(path.read_text("latin-1") for path in (services.work / "results/leaky").iterdir())
    assert [word for word in (key, secret, login) if word in said] == []


@pytest.mark.parametrize(
    ("output", "env"),
    [
        ("s3://permmix/dir", {"AWS_SECRET_ACCESS_KEY": "not-the-key"}),
        ("s3://permmix/dir", {"AWS_ENDPOINT_URL": "http://127.0.0.1:8334"}),
    ],
)
def test_a_wrong_key_or_endpoint_is_refused_before_any_work(services, output, env):
    (line,) = services.sweep(*SWEEP, f"output={output}", status=2, **env).splitlines()
    assert output in line
    assert "not-the-key" not in line
