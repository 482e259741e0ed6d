"""The parts of a model card that both tracks fill in alike."""

from collections.abc import Mapping

from fedgauge.federation.task import Task
from fedgauge.records import Json
from fedgauge.release.model_card import SiteRecord


def common_card(task: Task, measured: Mapping[str, Json]) -> Json:
    """`measured` holds the global model's figures, for each site that the card should list."""
    roster, study = task.roster, task.study
    sites = [
        SiteRecord(
            name=site,
            federated=site in roster.federation,
            n=roster.sites[site].n or 0,
            measured=measured.get(site, {}),
        )
        for site in roster.everyone
        if site in roster.federation or measured.get(site)
    ]
    absences = task.given["federated_training"]["absences"]
    cautions = [f'Site "{gap["site"]}" was missing from round {gap["round"]}.' for gap in absences]
    cautions += task.given["data_prep"].get("cautions", [])
    shared = {"track": task.sites.track, "seed": study.seed, "simulated": study.simulated}
    return shared | {
        "purpose": study.purpose,
        "min_cell": study.min_cell,
        "sites": sites,
        "cautions": cautions,
    }
