"""A process that outlives the driver to clear up after Ray. Its arguments are `FOLDER PID...`.

After a kill -9, Ray's agents would spend a minute trying to report the death to a server that died too.
"""

import shutil
import sys
from contextlib import suppress

import psutil


def main(folder: str, *pids: str) -> None:
    """Wait for the driver to end, then kill these processes and remove the folder."""
    # Unlike a bare id, a Process is never mistaken for a later one that reuses it.
    processes = [process for process in psutil.process_iter() if str(process.pid) in pids]
    sys.stdin.read()  # The driver holds the other end, so this returns when it is gone.
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
