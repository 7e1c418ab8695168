"""`python -m sweeps.ui output=DIR`: browse an output folder's sweeps in MLflow."""

import argparse
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sweeps import environment
from sweeps.errors import SweepError

HOST, USUAL_PORT = "127.0.0.1", 5000


def main() -> int:
    """Serve until interrupted, and return the exit status."""
    environment.prepare()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    output, port = parse_arguments(sys.argv[1:])
    try:
        if not output.is_dir():
            raise SweepError(f"output: there is no folder {output}; run a sweep into it first.")
        if (output / "sweep.json").is_file():
            raise SweepError(
                f"output: {output} is one sweep; give the folder that holds it, {output.parent}."
            )
        with _listen(port) as listener, suppress(KeyboardInterrupt):
            from sweeps.tracking.server import serve  # late, so that a mistake is reported at once

            serve(output, listener)
    except SweepError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


def parse_arguments(arguments: Sequence[str]) -> tuple[Path, int | None]:
    """Return the output folder, and the port if one is given. Exits with the usage on a bad argument."""
    parser = argparse.ArgumentParser(
        prog="python -m sweeps.ui",
        usage="%(prog)s [output=DIR] [port=PORT]",
        description=f"Browse the sweeps in DIR (default: results), on port {USUAL_PORT} or any free one.",
    )
    settings = {"output": "results", "port": ""}
    for argument in parser.parse_known_args(arguments)[1]:
        key, equals, value = argument.partition("=")
        if key not in settings or not equals:
            parser.error(f"{argument!r} is not a setting")
        settings[key] = value
    output, port = settings["output"], settings["port"]
    if output.startswith("s3://"):
        parser.error("output must be a folder on this machine; copy the sweeps out of S3 first")
    if port and not (port.isdecimal() and 0 < int(port) < 65536):
        parser.error(f"port must be a number from 1 to 65535, not {port!r}")
    return Path(output).expanduser().resolve(), int(port) if port else None


def _listen(port: int | None) -> socket.socket:
    for candidate in [port] if port else [USUAL_PORT, 0]:
        with suppress(OSError):
            return socket.create_server((HOST, candidate))
    raise SweepError(f"port {port} is not free.")


if __name__ == "__main__":
    sys.exit(main())
