"""A federation site's verdict on a model that the other sites trained, and so its evidence."""

import numpy as np

from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.risk.site_evidence import SiteEvidence
from fedgauge.federation.ehr.learners import learner_for
from fedgauge.federation.ehr.site_scores import ScoresRequest, Sized, Truth, schema_of
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.inputs.splits import UNLABELLED, Split
from fedgauge.metrics.registry import AUC, CALIBRATION_SLOPE, OE_RATIO
from fedgauge.metrics.sample import Sample
from fedgauge.records import Record
from fedgauge.scores import RiskScores

POOLED_METRICS = (AUC, OE_RATIO, CALIBRATION_SLOPE)


class LeftOutRequest(ScoresRequest):
    """`arrays` holds a model that the other sites trained, and `centre` is its mean log odds."""

    centre: float


@declares("A site's figures for a model that the other sites trained.")
class Judgement(Record):
    """What all of a site's labelled patients show. It is empty if few of them had an outcome.

    Attributes
    ----------
    truth : Truth
        The metrics, as those of an outside site.
    evidence : SiteEvidence or None
    for_pooling : dict of Sized
        The `POOLED_METRICS`, by name.
    """

    truth: Truth
    evidence: SiteEvidence | None = None
    for_pooling: dict[str, Sized] = {}


@at_site("evaluate")
def judge_left_out(site: Site, request: LeftOutRequest) -> Judgement:
    """Measure the model as an outside site would. It has seen none of this site's rows."""
    schema, features, labels = schema_of(site), site.arrays["features"], site.arrays["labels"]
    margins = learner_for(site.study.ehr, schema).margins(request.arrays, features)
    log_odds = request.calibration.log_odds(margins)
    scores = RiskScores(margins, log_odds, request.threshold, schema.covariates(features))
    as_outside = site.arrays | {"split": np.full(len(labels), Split.OUTSIDE)}
    truth = Truth.of(scores.decisions(), as_outside, [Split.OUTSIDE], site.min_cell)
    if not truth.measured:
        return Judgement(truth=truth)

    rows = np.flatnonzero(labels != UNLABELLED)
    scores, labels, patients = scores.cases(rows), labels[rows], site.patients(rows)
    for_pooling = {}
    if not np.isnan(truth.measured["outside"].metrics["auc"]):
        sample = Sample(scores.decisions(), labels, patients)
        statistics = {metric.name: metric.statistic(sample) for metric in POOLED_METRICS}
        for_pooling = {
            name: Sized.of(found.value, found.size) for name, found in statistics.items()
        }
    evidence = SiteEvidence.of(scores, labels, patients, request.centre, site.min_cell)
    return Judgement(truth=truth, evidence=evidence, for_pooling=for_pooling)
