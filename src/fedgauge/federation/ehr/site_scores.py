"""The global model's scores at a site, as later steps read them from its prediction cache."""

from typing import Self

import numpy as np

from fedgauge.estimators.results import Estimate
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.federation.messages import Estimates, WithModel
from fedgauge.federation.site import Site
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.metrics.disclosure import can_rank, few_on_a_side, is_small, without
from fedgauge.metrics.metric import measure
from fedgauge.metrics.registry import AT_THRESHOLD, SENSITIVITY, SPECIFICITY
from fedgauge.outcomes.binary import Binary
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


class Performance(Record):
    """A model's measured figures. `raw_` ones are the OFA paper's: at 0.5 on the raw output."""

    labelled: int
    events: int
    metrics: dict[str, Number]

    @classmethod
    def of(cls, decisions: Decisions, labels: IntArray, min_cell: int) -> Self | None:
        """Outcomes are given only for groups of `min_cell`, whichever figures are subtracted."""
        values = measure(Binary().label_free_metrics, decisions, labels, min_cell)
        if not values:
            return None
        assert decisions.ranking is not None
        known, raw = labels != UNLABELLED, Decisions(decisions.ranking >= 0, None)
        papers = [SENSITIVITY, SPECIFICITY]
        values |= {f"raw_{m}": v for m, v in measure(papers, raw, labels, min_cell).items()}
        # The two thresholds cut the patients into three groups.
        sizes = np.bincount((2 * decisions.predicted + raw.predicted)[known], minlength=4)
        hidden = [*AT_RAW_THRESHOLD] if any(is_small(size, min_cell) for size in sizes) else []
        if any(is_small(size, min_cell) for size in (sizes[:2].sum(), sizes[2:].sum())):
            hidden += AT_THRESHOLD
        labelled, events = int(known.sum()), int(np.sum(labels == 1))
        hidden += [] if can_rank(events, labelled, min_cell) else ["auc"]
        return cls(labelled=labelled, events=events, metrics=without(values, hidden))

    def withholding(self, *names: str) -> Self:
        return self.model_copy(update={"metrics": without(self.metrics, names)})

    def row(self, site: str, rows: str, model: str) -> Json:
        counts = {"labelled": self.labelled, "events": self.events}
        return {"site": site, "rows": rows, "model": model} | counts | self.metrics


def safe_to_send(estimates: list[Estimate], scores: RiskScores, min_cell: int) -> Estimates:
    few = few_on_a_side(scores.flagged, min_cell)
    rows = [row.withheld() if few and row.metric in AT_THRESHOLD else row for row in estimates]
    return Estimates(estimates=rows)
