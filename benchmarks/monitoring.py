"""`make bench-monitor`: false alerts and delays, on real patients dealt at random to months.

Each run is one of Mexico's large sites, with a logistic model and a release from 20 other sites.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import fedgauge
from benchmarks.assurance.__main__ import code_fingerprint
from benchmarks.places import CACHE
from benchmarks.scored_tables import scored_table
from benchmarks.summaries import show

MONTH = 400  # patients
BEFORE = 3  # the sound months before a change
_LARGE = 2000
_KNOWN_SITES = 20
_FIRST_RUN = 42  # the runs before it had a part in setting the rules

Fault = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]


def _part(rows: pd.DataFrame, share: float, rng: np.random.Generator) -> np.ndarray:
    return rng.random(len(rows)) < share


# Each takes a month's rows, with their dates.
FEED_FAULTS: dict[str, Fault] = {
    "the feed stops": lambda rows, rng: rows[:0],
    "half the rows are lost": lambda rows, rng: rows[: len(rows) // 2],
    "the dates are lost": lambda rows, rng: rows.assign(day=None),
    "the scores are lost": lambda rows, rng: rows.assign(score=np.nan),
    "30% of the scores are lost": lambda rows, rng: rows.assign(
        score=rows.score.mask(_part(rows, 0.3, rng))
    ),
    "the outcomes are lost": lambda rows, rng: rows.assign(label=np.nan),
    "the scores' odds are tripled": lambda rows, rng: rows.assign(
        score=3 * rows.score / (1 + 2 * rows.score)
    ),
    "20% of the scores are 0": lambda rows, rng: rows.assign(
        score=rows.score.mask(_part(rows, 0.2, rng), 0)
    ),
    "age is in months in 20% of the rows": lambda rows, rng: rows.assign(
        age=rows.age.mask(_part(rows, 0.2, rng), 12 * rows.age)
    ),
    "age is emptied": lambda rows, rng: rows.assign(age=np.nan),
}


def _months(site: pd.DataFrame, count: int, rng: np.random.Generator) -> list[pd.DataFrame]:
    """Each month is a draw of its own, so that a site need not have a year of patients."""
    ends = pd.date_range("2020-01-01", periods=count, freq="ME")
    return [site.sample(MONTH, random_state=rng).assign(day=f"{end:%F}") for end in ends]


def _with_lower_auc(rows: pd.DataFrame, fall: float, rng: np.random.Generator) -> pd.DataFrame:
    is_shuffled = _part(rows, fall / (roc_auc_score(rows.label, rows.score) - 0.5), rng)
    return rows.assign(label=rows.label.mask(is_shuffled, rng.permutation(rows.label)))


def measure_run(release: Path, site: pd.DataFrame, run: int) -> Iterator[dict]:
    """Yield, for each scenario, whether what it looks for happened."""
    rng = np.random.default_rng(run)
    months = _months(site.drop(columns="center"), 12, rng)

    def periods(given: list[pd.DataFrame], **options: object) -> list[dict]:
        rows = pd.concat(given, ignore_index=True).assign(id=lambda rows: rows.index)
        as_of = months[len(given) - 1].day.iloc[0]
        return fedgauge.monitor(
            release, rows, date_column="day", id_column="id", as_of=as_of, **options
        ).periods

    def has_alert(found: list[dict]) -> bool:
        return any(period["alerts"] for period in found)

    yield {"scenario": "A stable year: any alert", "happened": has_alert(periods(months))}
    first = months[:BEFORE]
    for name, fault in FEED_FAULTS.items():
        latest = periods([*first, fault(months[BEFORE], rng)])[-1:]
        yield {"scenario": f"An alert in the first period: {name}", "happened": has_alert(latest)}

    worse = [_with_lower_auc(month, 0.1, rng) for month in months[BEFORE : BEFORE + 3]]
    found = periods([*first, *worse])[BEFORE:]
    yield {"scenario": "AUC 10 points lower: an alert in 3 months", "happened": has_alert(found)}

    def late(given: list[pd.DataFrame]) -> list[dict]:
        """The newest month's outcomes are pending, and 7% of the others' never come."""
        lossy = [rows.assign(label=rows.label.mask(_part(rows, 0.07, rng))) for rows in given]
        return periods(lossy, outcome_delay=20)

    lossy = "With lost and late outcomes"
    yield {"scenario": f"{lossy}, a stable year: any alert", "happened": has_alert(late(months))}
    fallen = [_with_lower_auc(month, 0.1, rng) for month in months[BEFORE : BEFORE + 6]]
    found = late([*first, *fallen])[BEFORE:]
    is_caught = has_alert(found[:3])
    yield {"scenario": f"{lossy}, AUC 10 points lower: an alert in 3 months", "happened": is_caught}
    if is_caught:
        is_open = all(period["alerts"] for period in found[2:])
        yield {"scenario": "That alert is open in the next 3 months", "happened": is_open}

    failed = [_with_lower_auc(month, 0.28, rng) for month in first]
    newest = periods([*failed, months[BEFORE].assign(label=np.nan)])[-1]
    scenario = "AUC near 0.6, then a month without outcomes: suitable"
    yield {"scenario": scenario, "happened": newest["verdict"] == "suitable"}


def _finished(release: Path, site: pd.DataFrame, run: int, folder: Path) -> pd.DataFrame:
    path = folder / f"{run}.csv"
    if not path.exists():
        logging.disable(logging.WARNING)
        pd.DataFrame(measure_run(release, site, run)).to_csv(path, index=False)
    return pd.read_csv(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="finished ones are kept")
    parser.add_argument("--workers", type=int, default=-1)
    asked = parser.parse_args()
    runs = asked.runs
    logging.disable(logging.WARNING)
    results = CACHE / "monitoring" / code_fingerprint()
    results.mkdir(parents=True, exist_ok=True)
    rows = scored_table("mexico_covid", "logistic")
    sizes = rows.groupby("center").label.agg(["size", "mean"])
    names = sizes.query(f"size >= {_LARGE} and mean >= 0.08").index
    sites = [rows[rows.center == name] for name in names]
    with tempfile.TemporaryDirectory() as folder:
        known = sizes.drop(names)["size"].nlargest(_KNOWN_SITES).index
        others = rows[rows.center.isin(known)].groupby("center").head(500)
        release = fedgauge.make_release(others, Path(folder) / "release", site_column="center")
        found = joblib.Parallel(asked.workers)(
            joblib.delayed(_finished)(release, sites[run % len(sites)], run, results)
            for run in range(_FIRST_RUN, _FIRST_RUN + runs)
        )
    shares = 100 * pd.concat(found).groupby("scenario", sort=False).happened.mean()
    show({f"Of {runs} runs at {len(sites)} sites (%)": shares})


if __name__ == "__main__":
    main()
