"""One trial: run a command on some patients, and record its answer beside the truth.

The truth always comes from scikit-learn, and never from fedgauge's own metrics.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd
from sklearn.metrics import recall_score, roc_auc_score

import fedgauge

SHORTFALL = 0.03  # a pass is false if the truth is at least this far under the minimum
MARGIN = 0.12  # a model that is this far over the minimum ought to pass
AUDIT = 100  # labels
MIN_OF_EACH = 10  # outcomes, for the truth to be worth comparing with

Truth = Mapping[str, float]


def binary_truth(labels: pd.Series, risk: pd.Series, flagged: pd.Series) -> dict[str, float]:
    """The AUC and the sensitivity, or nothing if either outcome is too rare to measure them."""
    if min(labels.sum(), (1 - labels).sum()) < MIN_OF_EACH:
        return {}
    return {"auc": roc_auc_score(labels, risk), "sensitivity": recall_score(labels, flagged)}


def just_missed(truth: Truth, metric: str) -> dict[str, float]:
    """The minimum that is hardest to refuse: the lowest one that the model clearly misses."""
    return {metric: float(np.clip(truth[metric] + SHORTFALL + 1e-6, 0.05, 0.999))}


def records(
    estimates: pd.DataFrame,
    verdict: str,
    minimum: Mapping[str, float],
    truth: Truth,
    future: bool = False,
) -> Iterator[dict]:
    """A row for each metric of one cohort. Only the metric that has the minimum has a verdict.

    If `future`, the truth is that of the population from which the cohort was drawn.
    """
    best = estimates[estimates.estimator.isin(["auto", "measured"])]
    best = best[best.model == best.model.iloc[0]].drop_duplicates("metric", keep="last")
    low, high = ("future_low", "future_high") if future else ("low", "high")
    for _, row in best[best.metric.isin(list(truth))].iterrows():
        record = {"metric": row.metric, "truth": truth[row.metric], "estimate": row.estimate}
        record |= {"low": row[low], "high": row[high], "n": row.n}
        if row.metric in minimum:
            record |= {"minimum": minimum[row.metric], "verdict": verdict}
        yield record


def trial(
    run: Callable[..., fedgauge.Assessment],
    minimum: Mapping[str, float],
    truths: Mapping[str, Truth],
    future: bool = False,
) -> Iterator[dict]:
    """Call `run` with the `minimum`. `truths` are by subgroup, and "" is the whole site."""
    try:
        found = run(minimum=minimum)
    except fedgauge.InputError:
        ((metric, value),) = minimum.items()
        refusal = {"metric": metric, "minimum": value, "truth": truths[""][metric]}
        yield refusal | {"scope": "site", "verdict": "refused"}
        return
    table = found.estimates
    about = {"reasons": " ".join(found.reason_codes)}
    for group, verdict in {"": found.verdict, **found.groups}.items():
        rows = table[table.group == group] if "group" in table else table
        for record in records(rows, verdict, minimum, truths.get(group, {}), future):
            yield record | about | {"scope": "subgroup" if group else "site"}


def with_ids(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows as an export, in which each is a patient of its own, even if it was drawn twice."""
    ids = [f"P{number}" for number in range(len(rows))]
    return rows.drop(columns="center", errors="ignore").assign(id=ids).reset_index(drop=True)
