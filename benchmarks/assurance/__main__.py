"""Run the assurance benchmark. A stopped run resumes, unless the code has changed since."""

import argparse
import hashlib
from pathlib import Path

import joblib
import pandas as pd

import fedgauge
from benchmarks.assurance import figures
from benchmarks.assurance.jobs import ROUTES, Job, jobs
from benchmarks.places import CACHE
from benchmarks.summaries import show
from fedgauge.store.files import atomic_file


def code_fingerprint() -> str:
    """Results are kept under this name, so that those of other code are never reused."""
    digest = hashlib.sha256()
    for package in (Path(fedgauge.__file__).parent, Path(__file__).parents[1]):
        for file in sorted(package.rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


def finished(job: Job, folder: Path) -> pd.DataFrame:
    """Run a job unless its results are there, and return them."""
    path = folder / f"{job.name}.parquet"
    if not path.exists():
        rows = job.run()
        with atomic_file(path) as partial:
            rows.to_parquet(partial)
    return pd.read_parquet(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="releases of each kind")
    parser.add_argument("--route", action="append", choices=list(ROUTES), help="by default all")
    parser.add_argument("--data", action="append", help="a data set; by default all")
    parser.add_argument("--workers", type=int, default=-1)
    asked = parser.parse_args()
    chosen = [
        job
        for job in jobs(asked.seeds)
        if job.route in (asked.route or ROUTES) and job.data in (asked.data or [job.data])
    ]
    folder = CACHE / "assurance" / code_fingerprint()
    parallel = joblib.Parallel(asked.workers)
    trials = pd.concat(parallel(joblib.delayed(finished)(job, folder) for job in chosen))
    trials.to_parquet(folder.with_suffix(".parquet"))
    show(figures.tables(trials.reset_index(drop=True)))


if __name__ == "__main__":
    main()
