"""baselines for images: each outside site runs the confidence estimators on its own scores."""

from fedgauge.estimators.classifier.published import baseline_estimates
from fedgauge.estimators.classifier.source import Reference
from fedgauge.federation.images.site_scores import ScoresRequest
from fedgauge.federation.images.training import Trained
from fedgauge.federation.messages import Estimates
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.records import Json


def baselines(task: Task) -> Json:
    training = task.given["federated_training"]
    scores = Trained(**training["trained"]).request
    request = BaselinesRequest(**dict(scores), references=training["references"])
    return task.estimates_at_sites(estimate_baselines, request)


class BaselinesRequest(ScoresRequest):
    references: list[Reference]


@at_site("evaluate")
def estimate_baselines(site: Site, request: BaselinesRequest) -> Estimates:
    scores, _ = request.scores_at(site, Split.OUTSIDE)
    rows = [
        row for reference in request.references for row in baseline_estimates(reference, scores)
    ]
    return Estimates(estimates=rows)
