"""The batch script on two test hosts, with stand-ins for Slurm's own two commands."""

import pytest

import sweeps

pytestmark = pytest.mark.slow
# It starts the step on the host `a` by leaving it in a pipe, with its environment, as srun would carry it.
SRUN = """#!/bin/bash
while [[ $1 == --* ]]; do shift; done
{ export -p; printf '%q ' exec "$@"; } >"$STEP"
exec sleep infinity
"""
MEASURES = """
import os, socket, time

def where(point):
    # The head waits until the other node has had a point.
    if socket.gethostname() == "a":
        open(os.environ["STEP"] + "-ran", "w").close()
    while not os.path.exists(os.environ["STEP"] + "-ran"):
        time.sleep(0.1)
    return {"host": socket.gethostname()}
"""


def test_the_batch_script_runs_a_sweep_on_every_node_and_stops_its_head(site):
    programs, step = site.base / "bin", site.base / "step"
    programs.mkdir()
    for name, source in {"srun": SRUN, "scontrol": "#!/bin/sh\necho head; echo a"}.items():
        (programs / name).write_text(source)
        (programs / name).chmod(0o755)
    (site.work / "mine.py").write_text(MEASURES)
    site["head"].run("mkfifo", step)
    site["a"].start("bash", step)
    job = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "head,a", "SLURM_SUBMIT_DIR": str(site.root)}
    job |= {"PATH": f"{programs}:{site.env['PATH']}", "STEP": str(step), "RAY_AUTH_TOKEN": ""}
    sweep = (
        "measures=[mine.where]",
        "grid.size=lin:1:6:6",
        "grid.n=10",
        "name=s",
        "tracking.enabled=false",
        "report.enabled=false",
    )
    site["head"].run("bash", site.root / "infra/sweep.sbatch", *sweep, **job)
    assert set(sweeps.load(site.work / "results/s")["host"].to_pylist()) == {"head", "a"}
    site.wait_until(lambda: not site["head"].succeeds("pgrep", "raylet|gcs_server"))
