"""`python -m sweeps.run family=poisson`: run, resume or widen a sweep."""

import signal
import sys

from sweeps import environment
from sweeps.errors import SweepError
from sweeps.redaction import redact


def main() -> int:
    environment.prepare()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from sweeps.command_line import requested_sweeps

        sweeps = requested_sweeps()
        from sweeps.pipeline import run_sweep

        return max((run_sweep(settings) for settings in sweeps), default=0)
    except (SweepError, OSError) as error:
        print(redact(f"error: {error}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. Finished points are saved; the same command resumes.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
