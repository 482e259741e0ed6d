"""Where benchmarks find real data, and keep what they build."""

import os
import sys
from pathlib import Path

CACHE = Path(os.environ.get("FEDGAUGE_BENCH_CACHE", Path(__file__).parent / "cache"))
os.environ.setdefault("FEDGAUGE_NOISE_KEY", "the key of the benchmarks")  # so that runs repeat


def data_folder() -> Path:
    folder = os.environ.get("FEDGAUGE_DATA")
    if not folder or not Path(folder).is_dir():
        sys.exit("Set FEDGAUGE_DATA to the folder of public data that docs/data.md describes.")
    return Path(folder).resolve()
