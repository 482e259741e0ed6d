"""A model's figures at a site in a form that is never withheld, and their mean over sites.

A site withholds its exact sensitivity when the model missed no event there, so the mean of the
figures that are given would be too low. In a tally, such a figure has noise added instead.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import scipy

from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.disclosure.noise import count_deviation, sum_deviation
from fedgauge.metrics.auc import auc, auc_variance
from fedgauge.metrics.intervals import effective_size, interval
from fedgauge.outcomes.binary import Binary
from fedgauge.patients import Patients
from fedgauge.records import BoolArray, IntArray, Json, Number, Record
from fedgauge.scores import Decisions

_OF_EVENTS = ("auc", "sensitivity", "raw_sensitivity")
_OF_OTHERS = ("specificity", "raw_specificity")
_NEAREST_TO_END = 0.05  # a variance is worked out no nearer to 0 or 1, where it would vanish


@declares(
    "The same counts and metrics for the mean over sites. A metric that is withheld above has "
    "noise added here, and the size of that noise is given.",
    no_small_cell("labelled"),
)
class Tally(Record):
    """A model's figures on some of a site's labelled patients.

    Attributes
    ----------
    labelled, events : int
        The number of patients, and of those who had the outcome.
    metrics : dict
        Those with noise may lie outside the range from 0 to 1, so that their mean is right.
    noise : dict
        The standard deviation of the noise in the AUC and in the sensitivity, where there is any.
    """

    labelled: int
    events: int
    metrics: dict[str, Number]
    noise: dict[str, float] = {}

    @classmethod
    def of(
        cls,
        decisions: Decisions,
        labels: IntArray,
        patients: Patients,
        exact: Mapping[str, float],
        min_cell: int,
        rng: np.random.Generator,
    ) -> Self:
        """Measure the model on cases that all have labels.

        `exact` holds the metrics that may be given as they are, and `rng` must be private.
        """
        margins = decisions.ranking
        assert margins is not None
        events = labels == 1
        is_mixed = 0 < events.sum() < len(events)
        count_noise = rank_noise = 0.0
        if is_mixed:
            groups = 2 * decisions.flagged + (margins >= 0)
            count_noise = count_deviation(groups, patients, min_cell)
            ranks = scipy.stats.rankdata(margins)
            rank_noise = sum_deviation(ranks, patients, min_cell) / (events.sum() * (~events).sum())

        values = _at_threshold(decisions.flagged, events, rng.normal(0, count_noise))
        raw = _at_threshold(margins >= 0, events, rng.normal(0, count_noise))
        values |= {f"raw_{name}": raw[name] for name in ("sensitivity", "specificity")}
        values["auc"] = auc(margins, labels) + rng.normal(0, rank_noise)
        given = {name: value for name, value in exact.items() if not math.isnan(value)}
        noise = {"auc": rank_noise}
        if is_mixed and 0 < decisions.flagged.mean() < 1:
            noise["sensitivity"] = count_noise / events.sum()
        return cls(
            labelled=patients.count,
            events=patients.count_with(events),
            metrics=values | given,
            noise={name: size for name, size in noise.items() if size and name not in given},
        )

    def row(self, site: str, rows: str, model: str) -> Json:
        """The tally as a row of a stage's table."""
        counts = {"labelled": self.labelled, "events": self.events}
        noise = {f"{name}_noise": size for name, size in self.noise.items()}
        return {"site": site, "rows": rows, "model": model} | counts | self.metrics | noise


def _at_threshold(flagged: BoolArray, events: BoolArray, noise: float) -> dict[str, float]:
    """All the metrics share one draw of `noise`, so that together they reveal no more than one."""
    found = (flagged & events).sum() + (noise if 0 < flagged.mean() < 1 else 0)
    cleared = (~flagged).sum() - (events.sum() - found)
    return {
        "sensitivity": _share(found, events.sum()),
        "specificity": _share(cleared, (~events).sum()),
        "ppv": _share(found, flagged.sum()),
        "npv": _share(cleared, (~flagged).sum()),
        "flagged": float(flagged.mean()),
    }


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def mean_over_sites(rows: Sequence[Json]) -> dict[str, float]:
    """Combine the `Tally.row` of each site into one value for each metric.

    A site counts by its number of events in the AUC and the sensitivity, and by its number of other
    patients in the specificity. Patients are thus ranked only against those of their own site.
    A metric is NaN if a site that counts lacks it.
    """
    events = np.array([row["events"] for row in rows], dtype=float)
    others = np.array([row["labelled"] for row in rows], dtype=float) - events
    compared = (metric.name for metric in Binary().compared_metrics)
    weights = dict.fromkeys([*compared, "flagged"], events + others)
    weights |= dict.fromkeys(_OF_EVENTS, events) | dict.fromkeys(_OF_OTHERS, others)
    weights["auc"] = events * (others > 0)
    means = {}
    for name, weight in weights.items():
        values = np.array([row.get(name) for row in rows], dtype=float)
        mean = _share(weight[weight > 0] @ values[weight > 0], weight.sum())
        means[name] = float(np.clip(mean, 0, 1))
    found = means["sensitivity"] * events.sum()
    cleared = means["specificity"] * others.sum()
    means["ppv"] = _share(found, found + (others.sum() - cleared))
    means["npv"] = _share(cleared, cleared + (events.sum() - found))
    return means


def interval_over_sites(rows: Sequence[Json], metric: str) -> tuple[float, float]:
    """The interval of the "auc" or the "sensitivity" that `mean_over_sites` gives for these `rows`.

    It allows for chance in the sites' patients, and for the noise that the sites added. It is for
    these sites, and says nothing of how much another site may differ.
    """
    mean = mean_over_sites(rows)[metric]
    if math.isnan(mean):
        return math.nan, math.nan
    usual = min(max(mean, _NEAREST_TO_END), 1 - _NEAREST_TO_END)
    all_events = variance = 0.0
    for row in rows:
        events, others = row["events"], row["labelled"] - row["events"]
        if not events or (metric == "auc" and not others):
            continue
        chance = usual * (1 - usual) / events
        if metric == "auc":
            chance = auc_variance(usual, events, others)
        variance += events**2 * (chance + row.get(f"{metric}_noise", 0) ** 2)
        all_events += events
    return interval(mean, effective_size(usual, variance / all_events**2))
