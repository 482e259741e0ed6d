"""Building an image model's source summary from the federation's validation sets."""

import numpy as np

from fedgauge.estimators.classifier.ensemble import (
    Ensemble,
    EnsembleCounts,
    EnsembleOutput,
    EnsembleScores,
    Scaling,
    fit_opinions,
)
from fedgauge.estimators.classifier.source import Reference
from fedgauge.federation.images.features import features_at
from fedgauge.federation.images.network import frozen_encoder
from fedgauge.federation.images.probes import second_opinions
from fedgauge.federation.images.site_scores import ScoresRequest
from fedgauge.federation.images.training import Trained
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.splits import Split
from fedgauge.records import Counts, IntArray, Json
from fedgauge.release.networks import NetworkSummary
from fedgauge.release.second_opinions import SecondOpinion, with_opinions
from fedgauge.scores import ClassScores
from fedgauge.store.tensors import SUFFIX


def summarise_source(task: Task, trained: Trained) -> NetworkSummary:
    """Build the source summary of a `trained` network: all that its estimators need at a new site.

    This fits the second opinions and the ensemble, and names the checkpoints that a release holds.
    """
    settings = task.study.images
    backbone = trained.backbone
    frozen = backbone if settings.frozen else None
    opinions = second_opinions(task, frozen)
    ensemble = _fit_ensemble(task, trained, opinions)

    released = trained.lineage.newest(settings.release_checkpoints)
    references = task.given["federated_training"]["references"]
    if len(released) < len(trained.checkpoints):
        # The agreement estimators need every checkpoint, so their matrices would go unused.
        references = [reference | {"agreement": np.empty(0)} for reference in references]
    return NetworkSummary(
        network=backbone.name if backbone else settings.network,
        backbone=backbone,
        frozen=frozen_encoder(frozen) if frozen else None,
        opinions=opinions,
        rule=settings.prediction_rule,
        lineage=trained.lineage,
        files={int(i): f"checkpoints/{trained.checkpoints[i].name}{SUFFIX}" for i in released},
        references=[Reference(**reference) for reference in references],
        committee=ensemble,
    )


def _fit_ensemble(task: Task, trained: Trained, opinions: list[SecondOpinion]) -> Ensemble:
    """Calibrate the ensemble on the sites' validation sets, and then summarise it on them."""
    federation = task.roster.federation
    members = trained.lineage.ensemble(task.study.images.release_checkpoints)
    common_fields: Json = dict(trained.request) | {"members": members, "opinions": opinions}

    def count(weights: list[float]) -> list[EnsembleCounts]:
        request = EnsembleRequest(**common_fields, weights=weights)
        replies = task.sites.ask(count_ensemble, federation, request, least=task.least)
        return list(replies.values())

    n_probes = sum(opinion.probe is not None for opinion in opinions)
    weights, scaling = fit_opinions(count, 1 + n_probes)
    request = ScaledEnsembleRequest(**common_fields, weights=weights, scaling=scaling)
    replies = task.sites.ask(summarise_ensemble, federation, request, least=task.least)
    scores = EnsembleScores.total(list(replies.values()))
    return Ensemble(members=members, scaling=scaling, scores=scores, weights=weights)


class OpinionsRequest(ScoresRequest):
    """A request whose scores include those of the second `opinions`."""

    opinions: list[SecondOpinion]

    def scores_at(self, site: Site, split: Split) -> tuple[ClassScores, IntArray]:
        """Return one split's scores, with the second opinions and features, and its labels."""
        scores, labels = super().scores_at(site, split)
        rows = self.rows_at(site, split)
        scores = with_opinions(
            scores, self.opinions, lambda encoder: features_at(site, encoder)[rows]
        )
        return scores, labels


class EnsembleRequest(OpinionsRequest):
    """A request that defines an ensemble. `members` and `weights` are as in `Ensemble`."""

    members: Counts
    weights: list[float]


@at_site("evaluate")
def count_ensemble(site: Site, request: EnsembleRequest) -> EnsembleCounts:
    """Return the sums over the site's validation set from which the ensemble is calibrated."""
    scores, labels = request.scores_at(site, Split.VALIDATION)
    output = EnsembleOutput.of(scores, request.members, request.weights)
    return EnsembleCounts.of(output, labels)


class ScaledEnsembleRequest(EnsembleRequest):
    """A request that defines an ensemble and its calibration, `scaling`."""

    scaling: Scaling


@at_site("evaluate")
def summarise_ensemble(site: Site, request: ScaledEnsembleRequest) -> EnsembleScores:
    """Summarise the calibrated ensemble on the site's validation set."""
    scores, labels = request.scores_at(site, Split.VALIDATION)
    output = EnsembleOutput.of(scores, request.members, request.weights)
    decisions = {model: scores.decisions(index) for model, index in request.models.items()}
    patients = site.patients(site.rows(Split.VALIDATION))
    return EnsembleScores.of(output, request.scaling, labels, decisions, patients, site.min_cell)
