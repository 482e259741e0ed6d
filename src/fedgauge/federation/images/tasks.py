"""What the coordinator does for each stage of the images track."""

import numpy as np

from fedgauge.estimators.classifier.published import agreement_estimates
from fedgauge.estimators.classifier.source import Reference
from fedgauge.federation.images.assessment import assessment
from fedgauge.federation.images.training import Trained, federated_training
from fedgauge.federation.messages import Parcel
from fedgauge.federation.roster import Roster
from fedgauge.federation.task import Task
from fedgauge.inputs.images.schema import ImageSummary, agree_image_schema
from fedgauge.records import Json


def data_prep(task: Task) -> Json:
    sites = task.sites
    roster = Roster.of(sites.greet(details=True), task.study, task.given["settings"])
    sites.key = roster.key
    replies = sites.ask("query", "describe", roster.federation, Parcel())
    summaries = [ImageSummary(**reply["summary"]) for reply in replies.values()]
    schema = agree_image_schema(summaries, task.study.images.image_size)
    prepared = sites.ask(
        "query",
        "prepare",
        roster.everyone,
        lambda site: Parcel({"schema": schema, "federates": site in roster.federation}),
    )
    splits = [{"site": site, **reply["rows"]} for site, reply in prepared.items()]
    return {"roster": roster, "schema": schema, "splits": splits, "warnings": []}


def agreement_estimation(task: Task) -> Json:
    """A site sends how often checkpoints agree there; the lines need nothing else from it."""
    training = task.given["federated_training"]
    trained, rule = Trained(**training["trained"]), task.study.images.prediction_rule
    references = [Reference(**reference) for reference in training["references"]]
    estimates, lines, agreement = [], [], {}
    for site, reply in task.sites.ask_outside(
        "agree", task.roster.outside, trained.request()
    ).items():
        agreement[site], n = np.array(reply["agreement"]), task.size(site)
        for row, line in agreement_estimates(references, trained.lineage, agreement[site], n, rule):
            estimates += task.site_rows(site, [dict(row)])
            lines.append(
                {"site": site, "model": row.model, "estimator": row.estimator, **dict(line)}
            )
    return {"estimates": estimates, "lines": lines, "agreement": agreement}


def baselines(task: Task) -> Json:
    training = task.given["federated_training"]
    request = Trained(**training["trained"]).request(references=training["references"])
    return task.estimates_at_sites("baselines", request)


TASKS = {
    t.__name__: t
    for t in (data_prep, federated_training, agreement_estimation, baselines, assessment)
}
