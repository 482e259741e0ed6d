"""What the noise costs a pooled figure, and how often the range for a new hospital holds."""

import os
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy import special
from sklearn.metrics import roc_auc_score

import fedgauge
from benchmarks.scored_tables import scored_table
from fedgauge.api.summaries import read_summary
from fedgauge.assessment.network.summary import Figure
from fedgauge.metrics.auc import auc_variance
from fedgauge.metrics.intervals import Z
from fedgauge.metrics.meta_analysis import Pooled, pool_sites
from fedgauge.metrics.metric import Metric
from fedgauge.metrics.registry import AUC, OE_RATIO
from fedgauge.store.noise_key import VARIABLE

SETS = (
    ("ist_country", "logistic"),
    ("ist_hospital", "logistic"),
    ("mexico_covid", "logistic"),
    ("mexico_covid", "forest"),
    ("orchestra_icu", "saps3"),
)
_FEWEST_EVENTS = 50
_MOST_SITES = 50
_NOISES = 10  # each site is summarised with so many different draws of noise
_DRAWS = 100  # of the sites that are pooled


def large_sites(table: str, model: str, most: int | None = None) -> dict[str, pd.DataFrame]:
    """The sites that have `_FEWEST_EVENTS` of the outcome, and half as many other patients."""
    return {
        str(name): rows.drop(columns="center")
        for name, rows in scored_table(table, model, most).groupby("center")
        if _FEWEST_EVENTS <= rows.label.sum() <= len(rows) - _FEWEST_EVENTS // 2
    }


def _figures(rows: pd.DataFrame, folder: Path, **options: object) -> dict[str, Figure]:
    file = fedgauge.summarise(
        rows[["score", "label"]], site="A", output=folder / "s.json", **options
    )
    return read_summary(file).models["score"].whole.figures


def _pooled(sites: list[dict[str, Figure]], metric: Metric) -> Pooled:
    values, sizes, noise = (
        [getattr(site[metric.name], name) for site in sites] for name in ("value", "size", "noise")
    )
    return pool_sites(values, sizes, metric.scale, noise)


def _holds(pooled: Pooled, metric: Metric, rows: pd.DataFrame) -> dict[str, bool]:
    """Whether a site's measured value is in the range, with and without allowing for chance.

    The range is for a site's true value, from which its measured value differs by chance.
    """
    events, others = rows.label.sum(), (1 - rows.label).sum()
    if metric is AUC:
        value = roc_auc_score(rows.label, rows.score)
        link, chance = (
            special.logit,
            auc_variance(value, events, others) / (value * (1 - value)) ** 2,
        )
    else:
        value = events / rows.score.sum()
        link, chance = np.log, others / (events * len(rows))
    gap, reach = np.abs(link([value, pooled.new_site_high]) - link(pooled.estimate))
    return {"as measured": gap <= reach, "allowing for chance": gap**2 <= reach**2 + Z**2 * chance}


def accuracy(folder: Path) -> dict:
    rng = np.random.default_rng(0)
    gaps, held, of_one_site = [], [], {}
    for table, model in SETS:
        sites = large_sites(table, model)
        sites = {name: sites[name] for name in rng.permutation(list(sites))[:_MOST_SITES]}
        threshold = float(pd.concat(sites.values()).score.quantile(0.7))
        exact = {
            name: _figures(rows, folder, threshold=threshold, exact=True)
            for name, rows in sites.items()
        }
        noisy = []
        for number in range(_NOISES):
            with mock.patch.dict(os.environ, {VARIABLE: f"the benchmark's key {number}"}):
                noisy.append(
                    {
                        name: _figures(rows, folder, threshold=threshold)
                        for name, rows in sites.items()
                    }
                )
        aucs = np.array([[each[n]["auc"].estimate for n in sites] for each in (exact, *noisy)])
        of_one_site[f"{table}, {model}"] = np.abs(aucs[1:] - aucs[0]).mean()
        for known in (5, 8, 20):
            for _ in range(_DRAWS * (len(sites) > known)):
                names = rng.permutation(list(sites))
                chosen = [noisy[rng.integers(_NOISES)][name] for name in names[:known]]
                about = {"set": f"{table}, {model}", "known": known}
                if known == 8:
                    without = _pooled([exact[name] for name in names[:known]], AUC)
                    gaps.append(about | {"gap": _pooled(chosen, AUC).estimate - without.estimate})
                for metric in (m for m in (AUC, OE_RATIO) if m.name in chosen[0]):
                    pooled = _pooled(chosen, metric)
                    held += [
                        about | {"metric": metric.name} | _holds(pooled, metric, sites[name])
                        for name in names[known:][:4]
                    ]
    by_set = (
        pd.DataFrame(gaps).groupby("set").gap.agg(bias="mean", distance=lambda g: g.abs().mean())
    )
    by_set["distance at one site"] = pd.Series(of_one_site)
    tables = {"Pooled AUC of eight sites, with noise less without (points)": by_set}
    for how in ("allowing for chance", "as measured"):
        coverage = pd.DataFrame(held).pivot_table(how, "set", ["metric", "known"])
        tables[f"A left-out site is in the range for a new hospital, {how} (%)"] = coverage
    return {title: 100 * pd.concat([t, t.mean().to_frame("mean").T]) for title, t in tables.items()}


def growth(folder: Path) -> dict:
    """Mexico's patients are dealt at random to hospitals, which serves only to time the pooling."""
    rows = scored_table("mexico_covid", "logistic")[["score", "label"]]
    files = [
        fedgauge.summarise(
            rows[k::500], site=f"Hospital {k}", output=folder / f"{k}.json", threshold=0.2
        )
        for k in range(500)
    ]
    times = {}
    for n in (5, 50, 500):
        start = time.process_time()
        fedgauge.pool(files[:n], report=folder / "report.html")
        size = (folder / "report.html").stat().st_size
        times[n] = {"CPU seconds": time.process_time() - start, "report (kB)": size / 1000}
    return {"Pooling so many hospitals, with the report": pd.DataFrame(times).T}
