"""`make bench-monitor`: false alerts and delays, on real patients dealt at random to months.

Each run is one of Mexico's large sites, with a logistic model and a release from the other sites.
"""

import argparse
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import fedgauge
from benchmarks.places import CACHE
from benchmarks.scored_tables import scored_table
from benchmarks.summaries import show

MONTH, CHANGE = 400, 6  # the months before a change
SERIES = CACHE / "monitoring"
_LARGE = 2000


def months(
    site: pd.DataFrame, count: int, rng: np.random.Generator, weights: pd.Series | None = None
) -> pd.DataFrame:
    """Each month is a draw of its own, so that a site need not have 36 months of patients."""
    return pd.concat(
        [
            site.sample(MONTH, weights=weights, replace=weights is not None, random_state=rng)
            for _ in range(count)
        ]
    )


def scenarios(site: pd.DataFrame, rng: np.random.Generator) -> Iterator[tuple[str, pd.DataFrame]]:
    first = months(site, CHANGE, rng)
    yield "stable", pd.concat([first, months(site, 36 - CHANGE, rng)])
    later = months(site, 4, rng).reset_index(drop=True)
    column = rng.choice(["age", "days_since_onset"])
    factor = rng.choice([2.2, 0.1, 12, 24])
    yield (
        f"unit: {column}",
        pd.concat([first, later[:MONTH].assign(**{column: later[column] * factor})]),
    )
    column = rng.choice(site.columns.drop(["center", "label"]))
    yield f"emptied: {column}", pd.concat([first, later[:MONTH].assign(**{column: np.nan})])
    ranks, events = site.score.rank(), site.label.sum()
    auc = (ranks[site.label == 1].mean() - (events + 1) / 2) / (len(site) - events)
    shuffled = np.flatnonzero(rng.random(len(later)) < 0.1 / (auc - 0.5))
    worse = later.copy()
    worse.loc[shuffled, "label"] = later.label[rng.permutation(shuffled)].to_numpy()
    yield "worse: auc", pd.concat([first, worse])
    added = (later.label == 0) & (
        rng.random(len(later)) < later.score * 0.5 * events / (site.score * (1 - site.label)).sum()
    )
    yield "worse: oe_ratio", pd.concat([first, later.assign(label=later.label | added)])
    yield "older patients", pd.concat([first, months(site, 4, rng, weights=site.age**2 + 1)])
    late = (later.index >= 2 * MONTH) & (later.label == 0) & (rng.random(len(later)) < 0.6)
    yield "events first", pd.concat([first, later.assign(label=later.label.mask(late))])


def measure_run(release: Path, site: pd.DataFrame, run: int) -> Iterator[dict]:
    for name, rows in scenarios(site, np.random.default_rng(run)):
        scenario, _, subject = name.partition(": ")
        starts = pd.date_range("2020-01-01", periods=len(rows) // MONTH, freq="MS")
        rows = rows.assign(day=starts.repeat(MONTH)).drop(columns="center")
        if scenario in ("stable", "worse"):  # for benchmarks/beside_nannyml.py
            rows.to_parquet(SERIES / f"{run}-{subject or scenario}.parquet", index=False)
        periods = fedgauge.monitor(release, rows, date_column="day").periods
        named = [[a["column"] or a["metric"] for a in own["alerts"]] for own in periods]
        if not subject:
            for count in (12, 36) if scenario == "stable" else (len(periods),):
                yield {"scenario": f"{scenario}, {count} months", "alerted": any(named[:count])}
            continue
        delay = next((k + 1 for k, own in enumerate(named[CHANGE:]) if subject in own), np.inf)
        yield {
            "scenario": name if scenario == "worse" else scenario,
            "alerted": delay < np.inf,
            "delay": delay,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="finished ones are kept")
    runs = parser.parse_args().runs
    logging.disable(logging.WARNING)
    SERIES.mkdir(parents=True, exist_ok=True)
    rows = scored_table("mexico_covid", "logistic")
    sizes = rows.groupby("center").label.agg(["size", "mean"])
    sites = sizes.query(f"size >= {_LARGE} and mean >= 0.08").index
    with tempfile.TemporaryDirectory() as folder:
        others = rows[~rows.center.isin(sites)].groupby("center").head(500)
        release = fedgauge.make_release(others, Path(folder) / "release", site_column="center")
        for run in (run for run in range(runs) if not (SERIES / f"{run}.csv").exists()):
            site = rows[rows.center == sites[run % len(sites)]]
            pd.DataFrame(measure_run(release, site, run)).to_csv(SERIES / f"{run}.csv", index=False)
    found = pd.concat(pd.read_csv(SERIES / f"{run}.csv") for run in range(runs))
    figures = {
        "runs": ("alerted", "size"),
        "alerted": ("alerted", "mean"),
        "median_delay": ("delay", "median"),
    }
    show({f"At {len(sites)} sites": found.groupby("scenario", sort=False).agg(**figures)})


if __name__ == "__main__":
    main()
