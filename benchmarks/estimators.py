"""`make bench-estimators`: every estimator's error on every set.

Figures are in points (percent). Image constants are refitted without each set's training run.
"""

import argparse

import joblib
import pandas as pd

from benchmarks import refit, summaries
from benchmarks.image_errors import measure_set
from benchmarks.image_sets import DEVELOPMENT, PUBLIC, SET_ASIDE, image_sets
from benchmarks.places import CACHE
from benchmarks.table_errors import measure_run
from benchmarks.table_runs import IST, OTHERS, RANDOM_SITES, table_runs


def image_rows(groups: list[str]) -> pd.DataFrame:
    candidates, parallel = refit.candidates_table(), joblib.Parallel(-1)
    runs = list(candidates.run.unique())
    fits = parallel(joblib.delayed(refit.fit)(candidates[candidates.run != run]) for run in runs)
    without = dict(zip(runs, fits, strict=True))
    parts = parallel(
        joblib.delayed(measure_set)(s, without.get(s.run)) for s in image_sets(*groups)
    )
    return pd.DataFrame([row for part in parts for row in part])


def table_rows() -> pd.DataFrame:
    runs = table_runs(*IST, *OTHERS, RANDOM_SITES)
    parts = joblib.Parallel(-1)(map(joblib.delayed(measure_run), runs))
    return pd.DataFrame([row for part in parts for row in part])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["images", "tables"])
    parser.add_argument(
        "--developing", action="store_true", help="leave the set-aside shifts unscored"
    )
    arguments = parser.parse_args()
    if arguments.only != "tables":
        rows = image_rows([PUBLIC, DEVELOPMENT] + ([] if arguments.developing else [SET_ASIDE]))
        rows.to_csv(CACHE / "image_rows.csv", index=False)
        summaries.show(summaries.of_images(rows))
    if arguments.only != "images":
        rows = table_rows()
        rows.to_csv(CACHE / "table_rows.csv", index=False)
        summaries.show(summaries.of_tables(rows))


if __name__ == "__main__":
    main()
