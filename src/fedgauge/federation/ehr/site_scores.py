"""The global model's scores at a site, as later steps read them from its prediction cache."""

from typing import Self

from fedgauge.disclosure.cells import is_mixed, may_give_outcomes
from fedgauge.disclosure.declarations import both_outcomes, declares, no_small_cell
from fedgauge.disclosure.metrics import (
    few_on_a_side,
    groups_are_safe,
    measured_for_sending,
    without,
)
from fedgauge.estimators.results import Estimate
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.federation.messages import Estimates, WithModel
from fedgauge.federation.site import Site
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.metrics.metric import measure
from fedgauge.metrics.registry import AT_THRESHOLD, SENSITIVITY, SPECIFICITY
from fedgauge.outcomes.binary import Binary
from fedgauge.patients import Patients
from fedgauge.records import IntArray, Json, Number, Record
from fedgauge.scores import Decisions, RiskScores

CACHE_ENTRY = "global"
AT_RAW_THRESHOLD = ("raw_sensitivity", "raw_specificity")


def schema_of(site: Site) -> TableSchema:
    return TableSchema(**site.about["schema"])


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

    def withholding(self, *names: str) -> Self:
        return self.model_copy(update={"metrics": without(self.metrics, names)})

    def row(self, site: str, rows: str, model: str) -> Json:
        counts = {"labelled": self.labelled, "events": self.events}
        return {"site": site, "rows": rows, "model": model} | counts | self.metrics


def safe_to_send(estimates: list[Estimate], scores: RiskScores, site: Site) -> Estimates:
    """Withhold the estimates at the threshold, if few of the site's patients are on one side."""
    few = few_on_a_side(scores.flagged, site.patients(), site.min_cell)
    rows = [row.withheld() if few and row.metric in AT_THRESHOLD else row for row in estimates]
    return Estimates(estimates=rows)
