"""`python -m sweeps.ui output=DIR`: serve an output folder's runs in MLflow, on loopback."""

import argparse
import logging
import os
import re
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

HOST, USUAL_PORT = "127.0.0.1", 5000
UNUSED = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
# What the pages post in order to search, to open a file, and to rename, tag or delete a run.
BROWSING = re.compile(
    r"/graphql|/(ajax-)?api/\d\.0/mlflow/([\w-]+/search(-datasets)?|artifacts/presigned-download-url"
    r"|runs/(update|delete|restore|set-tag|delete-tag|log-batch)|experiments/set-experiment-tag)"
)


def main() -> int:
    output, listener = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listener, suppress(KeyboardInterrupt):
        _serve(output, listener)
    return 0


def _serve(output: Path, listener: socket.socket) -> None:
    from sweeps.tracking.client import open_experiment

    try:
        with open_experiment(output) as (_, experiment):
            # Without the last part, MLflow opens in a mode that hides runs.
            page = f"#/experiments/{experiment}/runs?workflowType=machine_learning"
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise SystemExit(f"error: MLflow cannot open {output / 'mlflow.db'}: {cause}") from error
    logging.captureWarnings(True)
    logging.disable(logging.ERROR)  # A healthy server logs an error for each file that is opened.
    app = _browsing_only(_mlflow_app(output))
    print(f"Open http://{HOST}:{listener.getsockname()[1]}/{page}\nCtrl-C stops the server.", flush=True)
    # MLflow's start-up hook would remove the Assistant's containers and files, which are not this server's.
    config = uvicorn.Config(app, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])


def _mlflow_app(output: Path) -> ASGIApp:
    """What `mlflow server` serves. That command has no way to leave routes out.

    MLflow turns on its safeguards for servers if uvicorn was imported first.
    """
    from mlflow.server import constants
    from mlflow.server.fastapi_app import create_fastapi_app

    from sweeps.tracking.client import database_uri

    os.environ |= UNUSED | {
        constants.BACKEND_STORE_URI_ENV_VAR: database_uri(output),
        constants.REGISTRY_STORE_URI_ENV_VAR: database_uri(output),
        constants.ARTIFACT_ROOT_ENV_VAR: (output / "mlartifacts").as_uri(),
    }
    return create_fastapi_app()


def _browsing_only(app: ASGIApp) -> ASGIApp:
    """Anyone on the machine can connect, and must not get to act as the user who serves.

    MLflow's Assistant runs commands, and whoever may create an experiment chooses the folder for its files.
    """

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app
        if "/mlflow/assistant" in scope["path"]:
            answer = JSONResponse({"message": "sweeps.ui does not serve the Assistant."}, 404)
        elif scope["method"] not in ("GET", "HEAD") and not BROWSING.fullmatch(scope["path"]):
            answer = JSONResponse({"message": "sweeps.ui is for browsing, and does not allow this."}, 403)
        await answer(scope, receive, send)

    return guarded


def _arguments() -> tuple[Path, socket.socket]:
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
            return output, socket.create_server((HOST, candidate))
        except OSError:
            continue
    raise SystemExit(f"error: port {port} is not free.")


if __name__ == "__main__":
    sys.exit(main())
