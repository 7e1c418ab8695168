"""`python -m sweeps.run family=poisson`: run, resume or widen a sweep."""

import os
import signal
import sys
from pathlib import Path

from sweeps.errors import SweepError

THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def main() -> int:
    # Before NumPy loads, and inherited by workers: points run side by side, each on one thread.
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    if not os.access(Path(__file__).parent, os.W_OK):
        # In a read-only installation Numba would keep its cache in the home folder.
        os.environ.setdefault("NUMBA_CACHE_DIR", os.path.abspath(".numba_cache"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from sweeps.command_line import requested_sweeps

        sweeps = requested_sweeps()
        from sweeps.pipeline import run_sweep

        return int(sum(run_sweep(settings).failed for settings in sweeps) > 0)
    except (SweepError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. Finished points are saved; the same command resumes.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
