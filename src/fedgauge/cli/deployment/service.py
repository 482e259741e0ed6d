"""Logging and signals for the two commands that run until they are stopped."""

import logging
import signal
import sys


def run_as_service() -> None:
    """Add the time to log lines, and make SIGINT and SIGTERM end the process with status 0."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    logging.getLogger("fedgauge").setLevel(logging.INFO)

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second signal would interrupt clean-up
        sys.exit(0)

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
