"""The release of a model that only a site's own outcomes can judge: an early-warning score.

It fixes how the score is read and judged, so that `assess`, `monitor` and other sites do the same.
"""

import math

from fedgauge.assessment.followed_plan import followed_plan
from fedgauge.assessment.network.summarising import summary_of
from fedgauge.assessment.task import Task
from fedgauge.assessment.whole_file import assess_whole, prepared
from fedgauge.disclosure.budget import Budget
from fedgauge.disclosure.declarations import declares
from fedgauge.errors import InputError
from fedgauge.parameters.study import Study
from fedgauge.records import Record
from fedgauge.release.builder import build_card, too_few_to_release
from fedgauge.release.folder import ReleaseContents
from fedgauge.release.known_sites import EXACT, WITH_NOISE
from fedgauge.release.model_card import SiteRecord

_KEPT = ("id_column", "score_column", "score_scale", "score_time_column", "threshold", "minimum")


@declares("An early-warning score's release holds no summary of its validation data.")
class Nothing(Record):
    """What stands for the schema and the source summary."""


def release_of_settings(task: Task, study: Study, budget: Budget | None) -> ReleaseContents:
    """Make the release of a labelled task. `study` holds the purpose and `min_cell`."""
    source, outcome, given = task.cases.table.source, task.outcome, task.cases.scores
    assert given is not None
    if task.stated_threshold is None:
        raise InputError(
            f"A release of {outcome.description} needs the score at which it alerts. Give "
            "--threshold. The report of fedgauge validate has a table to choose from."
        )
    if task.plan.site_column:
        raise InputError(
            f"A release of {outcome.description} lists no sites, so --site-column has no effect. "
            "Leave it out."
        )
    whole = assess_whole(task, with_details=False).whole
    for check in whole.checks:
        if check.is_problem:
            raise InputError(
                f"{source}: {check.text} If the data are right as they are, add --accept "
                f"{check.code}."
            )
    n = whole.n_patients
    for too_few in too_few_to_release(n, int(task.labels.classes.sum()), study.min_cell):
        raise InputError(f"{source}: {too_few.text}")

    scale = task.plan.score_scale or ("probability" if given.are_probabilities else "points")
    followed = followed_plan([task]) | {"score_scale": scale}
    options = {name: followed[name] for name in (*_KEPT, *outcome.options) if name in followed}
    summary, _ = summary_of("", [(task, prepared(task)[1])], budget, study.min_cell)
    auc = summary.models[task.name].whole.figures["auc"].estimate
    measured = {} if math.isnan(auc) else {"auc": round(auc, 2)}
    card = build_card(
        study,
        "score",
        outcome,
        followed["minimum"],
        [SiteRecord(name="validation", federated=True, n=n, n_measured=n, measured=measured)],
        [],
        task=outcome.task_in_words(given.columns[0]),
        model=task.card.model,
        outcome_settings={"options": options},
        score_scale=scale,
        score_threshold=task.stated_threshold,
        per_patient=task.plan.per_patient,
        cautions=[
            "Only a site's own outcomes can judge this score. Nothing is estimated.",
            WITH_NOISE if budget else EXACT,
        ],
    )
    return ReleaseContents(card, Nothing(), Nothing(), {})
