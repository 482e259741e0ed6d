"""agreement_estimation: a site sends how often checkpoints agree there, and lines are fitted."""

from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.classifier.published import agreement_estimates, site_agreement
from fedgauge.estimators.classifier.source import Reference
from fedgauge.federation.images.site_scores import ScoresRequest
from fedgauge.federation.images.training import Trained
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.records import Floats, Json, Record


def agreement_estimation(task: Task) -> Json:
    training, rule = task.given["federated_training"], task.study.images.prediction_rule
    trained, estimates, lines = Trained(**training["trained"]), [], []
    references = [Reference(**reference) for reference in training["references"]]
    replies = task.sites.ask_outside(agree, task.roster.outside, trained.request)
    shares = {site: reply.agreement for site, reply in replies.items()}
    for site, site_shares in shares.items():
        for row, line in agreement_estimates(
            references, trained.lineage, site_shares, task.size(site), rule
        ):
            estimates += task.site_rows(site, [row])
            lines.append(
                {"site": site, "model": row.model, "estimator": row.estimator} | dict(line)
            )
    return {"estimates": estimates, "lines": lines, "agreement": shares}


@declares("The share of images on which each pair of checkpoints agrees.")
class Agreement(Record):
    agreement: Floats


@at_site("evaluate")
def agree(site: Site, request: ScoresRequest) -> Agreement:
    return Agreement(agreement=site_agreement(request.scores_at(site, Split.OUTSIDE)[0]))
