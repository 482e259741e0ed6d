"""The global model's scores at a site, as later steps read them from its prediction cache."""

import math
from typing import Self

import numpy as np

from fedgauge.estimators.results import Estimate
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.federation.messages import Estimates, WithModel
from fedgauge.federation.site import Site
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.metrics.definitions import RISK_METRICS, measure
from fedgauge.records import IntArray, Json, Number, Record
from fedgauge.scores import Decisions, RiskScores

CACHE_ENTRY = "global"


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
        if not (values := measure(RISK_METRICS, decisions, labels, min_cell)):
            return None
        assert decisions.ranking is not None
        papers = [m for m in RISK_METRICS if m.name in ("sensitivity", "specificity")]
        raw = measure(papers, Decisions(decisions.ranking >= 0, None), labels, min_cell)
        values |= {f"raw_{name}": value for name, value in raw.items()}
        labelled, events = np.sum(labels != UNLABELLED), np.sum(labels == 1)
        return cls(labelled=int(labelled), events=int(events), metrics=values)

    def without_threshold(self) -> Self:
        kept = ("auc", "prevalence", "raw_sensitivity", "raw_specificity")
        metrics = {name: v if name in kept else math.nan for name, v in self.metrics.items()}
        return self.model_copy(update={"metrics": metrics})

    def row(self, site: str, rows: str, model: str) -> Json:
        counts = {"labelled": self.labelled, "events": self.events}
        return {"site": site, "rows": rows, "model": model} | counts | self.metrics


def safe_to_send(estimates: list[Estimate], scores: RiskScores, min_cell: int) -> Estimates:
    """PPV and NPV are means over the patients on one side of the threshold, who may be few."""
    sizes = {"ppv": scores.flagged.sum(), "npv": (~scores.flagged).sum()}
    few = {metric for metric, size in sizes.items() if 0 < size < min_cell}
    return Estimates(estimates=[row.withheld() if row.metric in few else row for row in estimates])
