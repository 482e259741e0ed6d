"""Run the parts that are named, or all of them."""

import argparse
import logging
import tempfile
from pathlib import Path

from benchmarks.network import attack, pooling, releases
from benchmarks.summaries import show

PARTS = {
    "pooling": pooling.accuracy,
    "growth": pooling.growth,
    "releases": releases.from_summaries,
    "classes": releases.of_classes,
    "attack": attack.guesses,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=list(PARTS))
    logging.disable(logging.WARNING)
    for name in parser.parse_args().only or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            show(PARTS[name](Path(folder)))


if __name__ == "__main__":
    main()
