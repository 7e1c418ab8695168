"""The back end that computes on an embedded Ray, which neither calls nor listens beyond loopback."""

import atexit
import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from sweeps.environment import QUIET_RAY, python_command, python_path
from sweeps.errors import SweepError
from sweeps.execution.supervisor import Limits

# Without a token, any user of this machine could run code in the workers.
os.environ.update(QUIET_RAY, RAY_AUTH_MODE="token")

import ray

from sweeps.execution.backends.ray_tasks import RayTasks, connect

# The dashboard's server, which runs even when it serves no dashboard, and the autoscaler. They are a third
# of Ray's start, and `ray.init` has no option to leave them out.
UNUSED_SERVICES = ("start_api_server", "start_monitor")
_TOKEN = secrets.token_hex(32)


class LocalRay(RayTasks):
    """Ray starts once and lasts until the process exits, so the sweeps of a --multirun share it."""

    def __init__(self, measures: list[str], limits: Limits, workers: int | None) -> None:
        home = str(Path.home())
        if ray.is_initialized() and workers not in (None, ray.cluster_resources()["CPU"]):
            ray.shutdown()
        if not ray.is_initialized():
            _start(workers, home)
        super().__init__(limits, {"HOME": home})


@contextmanager
def _without(*services: str) -> Iterator[None]:
    node = ray._private.node.Node
    starters = {name: getattr(node, name) for name in services if hasattr(node, name)}
    for name in starters:
        setattr(node, name, lambda *_, **__: None)
    try:
        yield
    finally:
        for name, starter in starters.items():
            setattr(node, name, starter)


def _start(workers: int | None, home: str) -> None:
    # Not under TMPDIR, which may be too long for the paths of Ray's sockets.
    private = tempfile.mkdtemp(prefix="permmix-", dir="/tmp")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    # Ray asks cloud metadata addresses who hosts it, unless it finds this file in the home folder.
    Path(private, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(python_path(), HOME=private, RAY_AUTH_TOKEN=_TOKEN)
    # At Ray's own setting, any other busy program on the machine would starve the workers.
    os.environ.setdefault("RAY_worker_niceness", "0")
    others = set(psutil.Process().children(recursive=True))
    try:
        with _without(*UNUSED_SERVICES):
            connect(
                address="local",
                num_cpus=workers,
                include_dashboard=False,
                object_store_memory=256 * 2**20,
                _temp_dir=private,
            )
    except Exception as error:  # Ray raises no narrower kind, as when a busy machine makes it time out.
        raise SweepError(f"Ray did not start: {error} Run again, or add cluster=serial.") from error
    finally:
        os.environ["HOME"] = home
    pids = [str(child.pid) for child in set(psutil.Process().children(recursive=True)) - others]
    command = python_command("sweeps.execution.backends.ray_cleanup", private, *pids)
    janitor = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    atexit.register(janitor.communicate)
    atexit.register(ray.shutdown)  # Last in, first out.
