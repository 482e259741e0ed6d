"""The global model's scores at a site, as later steps read them from its prediction cache."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fedgauge.disclosure.cells import is_mixed, may_give_outcomes
from fedgauge.disclosure.declarations import both_outcomes, declares, no_small_cell
from fedgauge.disclosure.metrics import (
    few_on_a_side,
    groups_are_safe,
    measured_for_sending,
    without,
)
from fedgauge.disclosure.noise import private_generator
from fedgauge.estimators.bins import rounded
from fedgauge.estimators.results import Estimate
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.tally import Tally
from fedgauge.federation.messages import Estimates, WithModel
from fedgauge.federation.site import Site
from fedgauge.inputs.splits import UNLABELLED, Split
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.metrics.metric import measure
from fedgauge.metrics.registry import AT_THRESHOLD, SENSITIVITY, SPECIFICITY
from fedgauge.outcomes.binary import Binary
from fedgauge.patients import Patients
from fedgauge.records import Arrays, IntArray, Json, Number, Record
from fedgauge.scores import Decisions, RiskScores

CACHE_ENTRY = "global"
AT_RAW_THRESHOLD = ("raw_sensitivity", "raw_specificity")


def schema_of(site: Site) -> TableSchema:
    return TableSchema(**site.about["schema"])


def noise_at(prepared: Arrays, *question: NDArray[np.generic]) -> np.random.Generator:
    """The source of the noise in a site's answer. It depends on all the site's `prepared` rows."""
    return private_generator(prepared["features"], prepared["labels"], *question)


class ScoresRequest(WithModel):
    """Names the global model, and says how its output becomes a decision."""

    digest: str
    calibration: Calibration
    threshold: float

    def scores_at(self, site: Site) -> RiskScores:
        raw = site.store.cache.read(CACHE_ENTRY, site.cache_key(self.digest))
        covariates = schema_of(site).covariates(site.arrays["features"])
        return RiskScores(raw, self.calibration.log_odds(raw), self.threshold, covariates)


@declares(
    "The numbers of labelled patients and of events, and each metric that does not give away a "
    "small group's outcomes.",
    no_small_cell("labelled"),
    both_outcomes("events", "labelled"),
)
class Performance(Record):
    """A model's measured figures. `raw_` ones are the OFA paper's: at 0.5 on the raw output."""

    labelled: int
    events: int
    metrics: dict[str, Number]

    @classmethod
    def of(
        cls, decisions: Decisions, labels: IntArray, patients: Patients, min_cell: int
    ) -> Self | None:
        """Measure the model on the labelled cases, or return None if nothing may be given out."""
        known = labels != UNLABELLED
        labelled = patients.count_with(known)
        events = patients.count_with(labels == 1)
        if not may_give_outcomes(labels, patients, min_cell):
            return None
        if not is_mixed(events, labelled - events, min_cell):
            return None
        outcome = Binary()
        values = measured_for_sending(
            outcome.label_free_metrics, decisions, labels, patients, outcome.class_names, min_cell
        )
        assert decisions.ranking is not None
        raw = Decisions(decisions.ranking >= 0, None)
        at_one_half = measure([SENSITIVITY, SPECIFICITY], raw, labels, min_cell)
        values |= {f"raw_{name}": value for name, value in at_one_half.items()}
        # The two thresholds cut the patients into three groups.
        groups = (2 * decisions.flagged + raw.predicted)[known]
        if min_cell > 1 and not groups_are_safe(
            groups, labels[known] == 1, patients.cases(known), min_cell
        ):
            values = without(values, AT_RAW_THRESHOLD)
        return cls(labelled=labelled, events=events, metrics=values)

    def row(self, site: str, rows: str, model: str) -> Json:
        counts = {"labelled": self.labelled, "events": self.events}
        return {"site": site, "rows": rows, "model": model} | counts | self.metrics


@declares("The model's performance on each split.")
class Truth(Record):
    """A model's performance at a site, by the name of the split.

    Attributes
    ----------
    measured : dict of Performance
        The exact figures, where they may be given.
    tallies : dict of Tally
        The figures for the mean over sites.
    """

    measured: dict[str, Performance]
    tallies: dict[str, Tally]

    @classmethod
    def of(cls, decisions: Decisions, prepared: Arrays, splits: list[Split], min_cell: int) -> Self:
        """Measure a model on these `splits`, given its decisions on all the `prepared` rows."""
        assert decisions.ranking is not None
        measured, tallies = {}, {}
        for split in splits:
            rows = (prepared["split"] == split) & (prepared["labels"] != UNLABELLED)
            in_split, labels = decisions.cases(rows), prepared["labels"][rows]
            patients = Patients.of(prepared["patients"][rows])
            found = Performance.of(in_split, labels, patients, min_cell)
            # A split's number of events follows from its site's, since splits are stratified.
            if patients.count < min_cell or (split == Split.OUTSIDE and not found):
                continue
            exact = found.metrics if found else {}
            rng = noise_at(prepared, rows, decisions.ranking, decisions.flagged)
            tally = Tally.of(in_split, labels, patients, exact, min_cell, rng)
            if split == Split.VALIDATION:  # `sum_outcomes` has given the ranks of its events
                names = {metric.name for metric in Binary().compared_metrics} - {"auc"} | {
                    "flagged"
                }
                kept = {name: value for name, value in tally.metrics.items() if name in names}
                tally = tally.model_copy(update={"metrics": kept, "noise": {}})
            elif found:
                measured[split.name.lower()] = found
            tallies[split.name.lower()] = tally
        return cls(measured=measured, tallies=tallies)


@declares(
    "A rounded figure that rests on five patients of each outcome or more, and its precision."
)
class Sized(Record):
    """A site's figure, with the effective sample size by which it is pooled over sites."""

    value: Number
    size: Number

    @classmethod
    def of(cls, value: float, size: float) -> Self:
        """Round the figures."""
        return cls(value=round(value, 3), size=rounded(size, 2).item())


def truth_tables(replies: Mapping[str, Truth], model: str) -> Json:
    """Return the sites' replies about one `model` as a stage's "performance" and "tallies"."""
    tables: Json = {"performance": [], "tallies": []}
    for site, reply in replies.items():
        tables["performance"] += [exact.row(site, n, model) for n, exact in reply.measured.items()]
        tables["tallies"] += [tally.row(site, n, model) for n, tally in reply.tallies.items()]
    return tables


def safe_to_send(estimates: list[Estimate], scores: RiskScores, site: Site) -> Estimates:
    """Withhold the estimates at the threshold, if few of the site's patients are on one side."""
    few = few_on_a_side(scores.flagged, site.patients(), site.min_cell)
    rows = [row.withheld() if few and row.metric in AT_THRESHOLD else row for row in estimates]
    return Estimates(estimates=rows)
