"""`python -m sweeps.run family=poisson`: run, resume or widen a sweep."""

import signal
import sys

from sweeps import environment
from sweeps.errors import SweepError
from sweeps.redaction import redact


def main() -> int:
    """Run the sweeps that the command line asks for, and return the exit status."""
    environment.prepare()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # Imported only now: NumPy reads its thread limit as it loads, and a refusal need not wait for more.
        from sweeps.config.cli import requested_sweeps

        requested = requested_sweeps(sys.argv[1:])
        from sweeps.config.schema import Settings
        from sweeps.experiments.runner import run_experiment
        from sweeps.pipeline.sweep import run_sweep

        statuses = [
            run_sweep(item) if isinstance(item, Settings) else run_experiment(item) for item in requested
        ]
        return max(statuses, default=0)
    except (SweepError, OSError) as error:
        print(redact(f"error: {error}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. Finished points are saved; the same command resumes.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
