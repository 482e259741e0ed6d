"""Federated fitting of the second opinions: linear probes on fixed image features."""

import logging

from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.classifier.probe import FeatureSums, Probe
from fedgauge.federation.images.features import embed_everywhere, features_at
from fedgauge.federation.images.site_scores import schema_of
from fedgauge.federation.site import Site
from fedgauge.federation.step import at_site
from fedgauge.federation.task import Task
from fedgauge.inputs.images import descriptors
from fedgauge.inputs.splits import Split
from fedgauge.models.networks.pretrained import Backbone, Encoder
from fedgauge.records import Arrays, Floats, Record
from fedgauge.release.second_opinions import SecondOpinion

logger = logging.getLogger(__name__)


def second_opinions(task: Task, frozen: Backbone | None) -> list[SecondOpinion]:
    """Fit a probe on the built-in descriptors, and another on `images.auxiliary` if that is set.

    `frozen` is the model's own backbone, if the study does not fine-tune it. A probe on that same
    backbone would repeat the model's mistakes, so none is fitted.
    """
    encoders: list[tuple[Encoder, Arrays]] = [(Encoder(name=descriptors.NAME), {})]
    auxiliary = task.study.images.auxiliary
    if auxiliary is not None:
        from fedgauge.models.networks.backbones import fetch_backbone  # slow to import

        backbone, weights = fetch_backbone(auxiliary, "images.auxiliary")
        if backbone == frozen:
            logger.warning(
                "images.auxiliary is not used: it is the frozen network, mistakes and all"
            )
        else:
            encoders.append((Encoder(name="auxiliary", backbone=backbone), weights))
    return [_fit_opinion(task, encoder, weights) for encoder, weights in encoders]


def _fit_opinion(task: Task, encoder: Encoder, weights: Arrays) -> SecondOpinion:
    """Fit a probe on the sites' training sets, and calibrate it on their validation sets."""
    embed_everywhere(task, encoder, weights)
    without_probe = SecondOpinion(encoder=encoder, probe=None)
    sums = task.sites.ask(sum_features, task.roster.federation, without_probe, least=task.least)
    probe = Probe.of(list(sums.values()))
    if probe is None:
        logger.warning(
            "No second opinion: under two classes have min_cell patients at any one site"
        )
        return without_probe

    uncalibrated = SecondOpinion(encoder=encoder, probe=probe)
    replies = task.sites.ask(score_probe, list(sums), uncalibrated, least=task.least)
    calibrated = probe.calibrated([reply.losses for reply in replies.values()])
    return SecondOpinion(encoder=encoder, probe=calibrated)


@at_site("train")
def sum_features(site: Site, request: SecondOpinion) -> FeatureSums:
    """Summarise the features of the site's training set, for fitting a probe."""
    rows = site.rows(Split.TRAINING)
    features = features_at(site, request.encoder)[rows]
    n_classes = len(schema_of(site).class_names)
    labels = site.arrays["labels"][rows]
    return FeatureSums.of(features, labels, n_classes, site.min_cell, site.patients(rows))


@declares("The second opinion's total loss on the validation images, at each temperature.")
class Losses(Record):
    """A probe's total log loss on a site's validation set, at each of `confidence.TEMPERATURES`."""

    losses: Floats


@at_site("train")
def score_probe(site: Site, request: SecondOpinion) -> Losses:
    """Measure a probe's loss on the site's validation set, for calibrating it."""
    assert request.probe is not None
    rows = site.rows(Split.VALIDATION)
    features = features_at(site, request.encoder)[rows]
    return Losses(losses=request.probe.losses(features, site.arrays["labels"][rows]))
