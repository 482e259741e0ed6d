"""The model card of a federation's release, for either track."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from fedgauge.federation.task import Task
from fedgauge.messages import Message
from fedgauge.metrics.minimums import Minimum
from fedgauge.outcomes.base import OutcomeType
from fedgauge.release.builder import build_card
from fedgauge.release.model_card import ModelCard, ModelKind, SiteRecord

logger = logging.getLogger(__name__)


def federation_card(
    study_task: Task,
    model_kind: ModelKind,
    outcome: OutcomeType,
    minimum: Minimum,
    measured: Mapping[str, tuple[int, Mapping[str, float | None]]],
    objections: Sequence[Message] = (),
    other_cautions: Sequence[str] = (),
    **description: Any,
) -> ModelCard:
    """Make the card with `build_card`, which takes the `description`.

    Parameters
    ----------
    measured : mapping
        By site, the number of cases that the global model was measured on, and its metrics.
    objections : sequence of Message
        Those besides the ones that data_prep raised.
    other_cautions : sequence of str
        Those besides the ones about the data and about absent sites.
    """
    roster = study_task.roster
    sites = []
    for site in roster.everyone:
        n_measured, values = measured.get(site, (None, {}))
        if site in roster.federation or values:
            record = {"name": site, "n": roster.sites[site].n or 0, "n_measured": n_measured}
            record |= {"federated": site in roster.federation}
            sites.append(SiteRecord.model_validate(record | {"measured": values}))
    absences = study_task.given["federated_training"]["absences"]
    cautions = [f'Site "{gap["site"]}" was missing from round {gap["round"]}.' for gap in absences]
    of_data = [Message(*stored) for stored in study_task.given["data_prep"].get("objections", [])]
    for objection in objections:  # a run may end with the release, and so have no summary
        logger.warning("%s", objection.text)
    return build_card(
        study_task.study,
        model_kind,
        outcome,
        minimum,
        sites,
        [*of_data, *objections],
        cautions=[*study_task.given["data_prep"].get("cautions", []), *cautions, *other_cautions],
        **description,
    )
