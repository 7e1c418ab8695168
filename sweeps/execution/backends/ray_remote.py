"""The back end that computes on a running Ray cluster, to which it ships the code."""

import os
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import psutil

from sweeps.environment import QUIET_RAY
from sweeps.errors import SweepError
from sweeps.execution.supervisor import Limits, current_generation
from sweeps.plan.fingerprint import code_to_ship
from sweeps.plan.modules import OWN_PACKAGES

os.environ.update(
    QUIET_RAY,
    RAY_RUNTIME_ENV_IGNORE_GITIGNORE="1",  # A module that git ignores may still be imported.
    RAY_OVERRIDE_JOB_RUNTIME_ENV="1",  # else a submitted job's own `excludes` would clash with these
)

import ray

from sweeps.execution.backends.ray_tasks import RayTasks, connect

HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
HTTP2_SETTINGS_FRAME = b"\x04"
CONNECT_TIMEOUT = 10  # seconds for the head to answer
_connected_for: tuple[str, list[str], int] | None = None  # the address, and what was shipped and when


class RemoteRay(RayTasks):
    """Computes on the cluster whose head is at `address`, after shipping the code of `functions` to it."""

    def __init__(self, functions: list[str], limits: Limits, address: str) -> None:
        global _connected_for
        modules = [str(place) for place in code_to_ship(functions)]
        # The user's modules may have been edited since an earlier generation shipped them.
        wanted = address, modules, current_generation() if len(modules) > len(OWN_PACKAGES) else 0
        if _connected_for != wanted:
            ray.shutdown()
            _join(address, modules)
            _connected_for = wanted
        super().__init__(limits, {})


def _join(address: str, modules: list[str]) -> None:
    _check_head(address)
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        raise SweepError(
            "cluster=remote must run on one of the cluster's nodes. Use `ray job submit`, "
            f"or join this machine first: infra/node.sh worker IP {address} --num-cpus=0"
        )
    try:
        connect(address=address, runtime_env={"py_modules": modules, "excludes": ["__pycache__"]})
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise SweepError(f"Cannot join the cluster at {address}: {' '.join(str(error).split())}") from error


def _check_head(address: str) -> None:
    """Refuse an address at which no Ray head answers. `ray.init` would retry it for minutes."""
    head = urlsplit(f"//{address}")
    try:
        connection = socket.create_connection((head.hostname, head.port or 0), timeout=CONNECT_TIMEOUT)
    except OSError as error:
        raise SweepError(f"cluster.address: nothing answers at {address} ({error}).") from error
    with connection, suppress(OSError):
        connection.sendall(HTTP2_GREETING)
        # A head speaks HTTP/2, and so opens with a frame of settings. Over TLS it only hangs up.
        frame_type = connection.recv(9)[3:4]
        if frame_type == HTTP2_SETTINGS_FRAME or os.environ.get("RAY_USE_TLS") == "1":
            return
    raise SweepError(
        f"cluster.address: what answers at {address} is not a Ray head, whose usual port is 6379."
    )
