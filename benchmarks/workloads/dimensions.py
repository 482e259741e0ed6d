"""Commands on simulated scores, with one dimension of the input as large as is asked."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.timing import Timed, timed
from fedgauge.api import assessment, monitoring, releases, validation

_WEEKLY_ROWS = 400


def _scored(n: int, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    risk = special.expit(rng.normal(-1.5, 1.5, n))
    return pd.DataFrame({"score": risk.round(6), "label": (rng.random(n) < risk).astype(int)})


def _findings(n: int, count: int, seed: int = 0) -> pd.DataFrame:
    parts = [_scored(n, 1000 * seed + k).add_suffix(f"_f{k}") for k in range(count)]
    return pd.concat(parts, axis="columns")


def _validate(folder: str, rows: pd.DataFrame, **options: object) -> Timed:
    path = Path(folder, "rows.csv")
    rows.to_csv(path, index=False)
    return timed(lambda: validation.validate(path, **options).verdict)


def _monitor(folder: str, source: pd.DataFrame, rows: pd.DataFrame, weeks: int) -> Timed:
    source = source.assign(site=np.arange(len(source)) % 8)
    release = releases.make_release(source, Path(folder, "release"), site_column="site")
    days = np.datetime64("2015-01-05") + np.arange(len(rows)) * 7 * weeks // len(rows)
    path = Path(folder, "rows.csv")
    rows.assign(date=days).to_csv(path, index=False)
    options = {"date_column": "date", "period": "week"}
    return timed(lambda: len(monitoring.monitor(release, path, **options).periods))


def columns(folder: str, count: int) -> Timed:
    unused = pd.DataFrame(np.random.default_rng(1).integers(20, 90, (200, count))).add_prefix("x")
    return _validate(folder, _scored(200).join(unused))


def checked_columns(folder: str, count: int) -> Timed:
    """A release is made with these columns, and an export is then checked against it."""
    rng = np.random.default_rng(1)
    rows = _scored(2000)
    shared = special.logit(rows[["score"]].to_numpy())
    values = (50 + 3 * shared + 10 * rng.normal(size=(len(rows), count))).round(1)
    rows = rows.join(pd.DataFrame(values).add_prefix("x"))

    def work() -> str:
        release = releases.make_release(rows.iloc[:1000], Path(folder, "release"))
        return assessment.assess(release, rows.iloc[1000:]).verdict

    return timed(work)


def classes(folder: str, count: int) -> Timed:
    rng = np.random.default_rng(0)
    labels = rng.integers(count, size=5000)
    logits = rng.normal(size=(len(labels), count)) + 4 * np.eye(count)[labels]
    rows = pd.DataFrame(special.softmax(logits, axis=1).round(6)).add_prefix("score_c")
    return _validate(folder, rows.assign(label=[f"c{label}" for label in labels]))


def findings(folder: str, count: int) -> Timed:
    return _validate(folder, _findings(2000, count))


def models(folder: str, count: int) -> Timed:
    rows = _scored(2000)
    noise = np.random.default_rng(1).normal(0, 0.5, (len(rows), count))
    risks = special.expit(special.logit(rows[["score"]].to_numpy()) + noise)
    scores = pd.DataFrame(risks.round(6)).add_prefix("model_")
    return _validate(folder, scores.assign(label=rows.label), score_column=list(scores))


def groups(folder: str, count: int) -> Timed:
    rows = _scored(500 * count)
    return _validate(folder, rows.assign(ward=rows.index % count), group_by="ward")


def periods(folder: str, weeks: int, weekly_rows: int = _WEEKLY_ROWS) -> Timed:
    return _monitor(folder, _scored(8000, seed=1), _scored(weekly_rows * weeks), weeks)


def small_periods(folder: str, weeks: int) -> Timed:
    """These are too small to judge alone, so monitoring pools them."""
    return periods(folder, weeks, weekly_rows=30)


def monitored_findings(folder: str, count: int) -> Timed:
    rows = _findings(_WEEKLY_ROWS * 52, count)
    return _monitor(folder, _findings(8000, count, seed=1), rows, weeks=52)
