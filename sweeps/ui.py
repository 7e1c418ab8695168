"""`python -m sweeps.ui output=DIR`: serve an output folder's runs in MLflow, on loopback."""

import argparse
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HOST, USUAL_PORT = "127.0.0.1", 5000
UNUSED = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


def main() -> int:
    output, port = _arguments()
    from sweeps.tracking import database_uri, open_experiment

    try:
        with open_experiment(output) as (_, experiment):
            # Without the last part, MLflow opens in a mode that hides runs.
            link = f"http://{HOST}:{port}/#/experiments/{experiment}/runs?workflowType=machine_learning"
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise SystemExit(f"error: MLflow cannot open {output / 'mlflow.db'}: {cause}") from error
    options = {
        "backend-store-uri": database_uri(output),
        "registry-store-uri": database_uri(output),
        "artifacts-destination": (output / "mlartifacts").as_uri(),
        "host": HOST,
        "port": port,
        "workers": 1,
    }
    command = [sys.executable, "-m", "mlflow", "server", *(f"--{key}={x}" for key, x in options.items())]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A healthy server logs an error for each file that is opened, so its log is shown only if it dies.
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(command, env=os.environ | UNUSED, stdout=subprocess.DEVNULL, stderr=log) as server,
    ):
        try:
            while server.poll() is None and not _listening(port):
                time.sleep(0.2)
            if server.poll() is None:
                print(f"Open {link}\nCtrl-C stops the server.", flush=True)
            if server.wait():
                log.seek(0)
                print("error: MLflow's server stopped.\n", *log.readlines()[-20:], sep="", file=sys.stderr)
            return server.returncode
        except KeyboardInterrupt:
            server.terminate()
            server.wait()
            return 0


def _arguments() -> tuple[Path, int]:
    parser = argparse.ArgumentParser(
        prog="python -m sweeps.ui",
        usage="%(prog)s [output=DIR] [port=PORT]",
        description=f"Browse the sweeps in DIR (default: results), on port {USUAL_PORT} or any free one.",
    )
    settings = {"output": "results", "port": ""}
    for argument in parser.parse_known_args()[1]:
        key, equals, value = argument.partition("=")
        if key not in settings or not equals:
            parser.error(f"{argument!r} is not a setting")
        settings[key] = value
    output, port = Path(settings["output"]).expanduser().resolve(), settings["port"]
    if not (output / "mlflow.db").is_file():
        parser.error(f"output: {output} has no mlflow.db; run a sweep into it first")
    if port and not (port.isdecimal() and 0 < int(port) < 65536):
        parser.error(f"port must be a number from 1 to 65535, not {port!r}")
    for candidate in [int(port)] if port else [USUAL_PORT, 0]:
        try:
            with socket.create_server((HOST, candidate)) as probe:
                return output, probe.getsockname()[1]
        except OSError:
            continue
    raise SystemExit(f"error: port {port} is not free.")


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


if __name__ == "__main__":
    sys.exit(main())
