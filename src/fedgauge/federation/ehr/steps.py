"""What a site does with its table when asked. Every reply holds aggregates or a model only."""

from collections.abc import Callable

import numpy as np
from scipy import special

from fedgauge.errors import InputError
from fedgauge.estimators.results import Estimate
from fedgauge.estimators.risk import baselines, metrics
from fedgauge.estimators.risk.auto import auto_estimates
from fedgauge.estimators.risk.calibration import (
    Calibration,
    OutcomeBins,
    fit_calibration,
    threshold_for_sensitivity,
)
from fedgauge.estimators.risk.site_evidence import SiteEffects, SiteEvidence, design, moments
from fedgauge.federation.ehr import boosting as growing
from fedgauge.federation.ehr import data_prep as preparing
from fedgauge.federation.messages import Parcel
from fedgauge.federation.site import Node
from fedgauge.inputs.splits import UNLABELLED, Split
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.models.autoencoder.profile import site_profile
from fedgauge.models.trees import boosting, forest
from fedgauge.parameters import Ehr
from fedgauge.records import FloatArray, Json
from fedgauge.release.trees import patients_of

GLOBAL_ENTRY = "global"


def predict(node: Node, request: Parcel) -> Parcel:
    """Cache the global model's margins, and bin the validation rows' outcomes by them."""
    key = node.cache_key(request["digest"])
    if not node.store.cache.holds(GLOBAL_ENTRY, key):
        model, features = request.arrays["forest"].tobytes(), node.arrays["features"]
        node.store.cache.write(
            GLOBAL_ENTRY, key, forest.margins(model, features, node.study.ehr.missing)
        )
    rows = node.rows(Split.VALIDATION)
    margins = cached_margins(node, request)[rows]
    return Parcel({"bins": OutcomeBins.of(margins, node.arrays["labels"][rows], node.min_cell)})


def cached_margins(node: Node, request: Parcel) -> FloatArray:
    return node.store.cache.read(GLOBAL_ENTRY, node.cache_key(request["digest"]))


def truth(node: Node, request: Parcel) -> Parcel:
    """The scoring step: the global model against each split's labels."""
    margins, labels = cached_margins(node, request), node.arrays["labels"]
    flagged = Calibration(**request["calibration"]).risk(margins) >= request["threshold"]
    measured = {}
    for split in (Split.VALIDATION, Split.TEST, Split.OUTSIDE):
        rows = node.rows(split)
        if values := performance(margins[rows], flagged[rows], labels[rows], node.min_cell):
            measured[split.name.lower()] = values
    return Parcel({"measured": measured})


def performance(
    margins: FloatArray, flagged: np.ndarray, labels: np.ndarray, min_cell: int
) -> Json:
    values = metrics.measure(margins, flagged, labels, min_cell)
    if not values:
        return {}
    counts = {"labelled": int((labels != UNLABELLED).sum()), "events": int((labels == 1).sum())}
    return counts | values | metrics.paper_shares(margins, labels, min_cell)


def alone(node: Node, request: Parcel) -> Parcel:
    """Train on this site's rows only, with the federation's settings, and score the test rows."""
    node.require_trainer()
    settings, features, labels = node.study.ehr, node.arrays["features"], node.arrays["labels"]
    training, test = node.rows(Split.TRAINING), node.rows(Split.TEST)
    model = boosting.train_local_only(
        features[training], labels[training], settings, node.seed("boost")
    )
    margins = forest.margins(model, features, settings.missing)
    validation = node.rows(Split.VALIDATION)
    flagged = own_flags(OutcomeBins.of(margins[validation], labels[validation], 1), settings)(
        margins
    )
    measured = performance(margins[test], flagged[test], labels[test], node.min_cell)
    if not 0 < labels[validation].mean() < 1:
        measured |= dict.fromkeys(metrics.AT_THRESHOLD, np.nan)
    return Parcel({"measured": measured})


def own_flags(validation: OutcomeBins, settings: Ehr) -> Callable[[FloatArray], np.ndarray]:
    """A comparison model's decisions, at a threshold chosen as the global model's is."""
    if not 0 < validation.events.sum() < validation.counts.sum():
        return lambda margins: np.zeros(len(margins), dtype=bool)
    calibration = fit_calibration(validation)
    threshold = choose_threshold(validation, calibration, settings)
    return lambda margins: calibration.risk(margins) >= threshold


def choose_threshold(bins: OutcomeBins, calibration: Calibration, settings: Ehr) -> float:
    return settings.threshold or threshold_for_sensitivity(
        bins, calibration, settings.target_sensitivity
    )


def concordance(node: Node, request: Parcel) -> Parcel:
    risks = Calibration(**request["calibration"]).risk(cached_margins(node, request))
    flagged = risks >= request["threshold"]
    return Parcel(
        {"estimates": withheld(baselines.concordance_estimates(risks, flagged), flagged, node)}
    )


def withheld(estimates: list[Estimate], flagged: np.ndarray, node: Node) -> list[Estimate]:
    """PPV and NPV are means over the patients on one side of the threshold, who may be few."""
    sizes = {"ppv": flagged.sum(), "npv": (~flagged).sum()}
    return [
        row.withheld() if 0 < sizes.get(row.metric, 0) < node.min_cell else row for row in estimates
    ]


def autoencode(node: Node, request: Parcel) -> Parcel:
    from fedgauge.models.autoencoder.training import train_autoencoder

    node.require_trainer()
    rows = node.rows(Split.TRAINING)
    scaled = schema_of(node).filled_unit_scale(node.arrays["features"][rows])
    seed = node.seed("autoencoder", request["round"])
    weights, loss = train_autoencoder(request.arrays, scaled, node.study.ofa.epochs, seed)
    return Parcel({"rows": len(rows), "metrics": {"autoencoder_loss": loss}}, weights)


def profile(node: Node, request: Parcel) -> Parcel:
    margins = cached_margins(node, request)
    return Parcel(
        {
            "profile": site_profile(
                node.arrays["features"], schema_of(node), request.arrays, node.min_cell
            ),
            "p_pred": special.expit(margins.astype(float)).mean(),
            "mean_risk": Calibration(**request["calibration"]).risk(margins).mean(),
        }
    )


def align(node: Node, request: Parcel) -> Parcel:
    """The cosine between the global model's split counts and those of a model trained here."""
    node.require_trainer()
    schema, rows = schema_of(node), np.flatnonzero(node.arrays["labels"] != UNLABELLED)
    features, labels = node.arrays["features"][rows], node.arrays["labels"][rows]
    model = boosting.train_local_only(features, labels, node.study.ehr, node.seed("align"))
    own = np.bincount(schema.owner, forest.importance(model, len(schema.owner))[0])
    lengths = np.linalg.norm(own) * np.linalg.norm(request["splits"])
    return Parcel({"alignment": own @ request["splits"] / lengths if lengths else 0.0})


def teach(node: Node, request: Parcel) -> Parcel:
    """A federation site sends its moments; a labelled outside site, its evidence."""
    schema, features = schema_of(node), node.arrays["features"]
    log_odds = Calibration(**request["calibration"]).log_odds(cached_margins(node, request))
    if len(node.rows(Split.OUTSIDE)) == 0:
        rows = np.concatenate([node.rows(Split.TRAINING), node.rows(Split.VALIDATION)])
        blocks = schema.scaled_blocks(features[rows])
        return Parcel({"moments": moments(design(log_odds[rows[part]], x) for part, x in blocks)})
    rows = np.flatnonzero(node.arrays["labels"] != UNLABELLED)
    if len(rows) < node.min_cell:
        raise InputError(f"It has fewer than min_cell ({node.min_cell}) labelled patients.")
    terms = design(log_odds[rows], schema.filled_unit_scale(features[rows]))
    return Parcel(
        {"evidence": SiteEvidence.of(terms, node.arrays["labels"][rows], request["centre"])}
    )


def assess(node: Node, request: Parcel) -> Parcel:
    """`auto`, by the code behind `fedgauge assess`. It is given no label."""
    effects, calibration = SiteEffects(**request["effects"]), Calibration(**request["calibration"])
    log_odds = calibration.log_odds(cached_margins(node, request))
    patients = patients_of(
        schema_of(node), node.arrays["features"], log_odds, request["threshold"], effects
    )
    return Parcel(
        {"estimates": withheld(auto_estimates(patients, effects), patients.flagged, node)}
    )


def schema_of(node: Node) -> TableSchema:
    return TableSchema(**node.about["schema"])


STEPS = {
    step.__name__: step
    for step in (
        *(preparing.hello, preparing.describe, preparing.prepare),
        *(growing.boost, growing.score_fold),
        *(predict, truth, alone, concordance, autoencode, profile, align, teach, assess),
    )
}
