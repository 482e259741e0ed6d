"""federated_training in a private study: the model, its calibration, and its figures."""

import math
from collections.abc import Collection

import numpy as np
from scipy import special

from fedgauge.disclosure.gaussian import cost_of
from fedgauge.estimators.results import GLOBAL
from fedgauge.estimators.risk.calibration import Calibration, threshold_for_sensitivity
from fedgauge.federation.ehr.learners import Logistic
from fedgauge.federation.ehr.training import Trained
from fedgauge.federation.private import shares
from fedgauge.federation.private.asking import added_up, ask_for_sums
from fedgauge.federation.private.descent import ROUNDS, descend
from fedgauge.federation.private.histogram import BINS, Histogram, Margins
from fedgauge.federation.private.mechanism import NoisySums
from fedgauge.federation.private.steps import (
    GradientRequest,
    HistogramRequest,
    count_scores,
    sum_gradients,
)
from fedgauge.federation.task import Task
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.metrics.sample_sizes import MIN_RELEASE_PATIENTS
from fedgauge.outcomes.binary import Binary
from fedgauge.records import FloatArray, Json
from fedgauge.store.ledger import Part

_STAND_INS = 2000  # for the validation patients' margins
_LEAST_SPREAD = 1e-3  # of the margins, so that the edges of their bins differ


def federated_training(task: Task) -> Json:
    """Train, calibrate and measure the model. A rerun repeats the requests, and spends nothing."""
    roster, schema = task.roster, TableSchema(**task.given["data_prep"]["schema"])
    coefficients, absences = _train(task, schema)
    model = {"coefficients": coefficients}
    checkpoint = task.layout.checkpoints.keep_only(model)

    def count(
        sites: Collection[str], part: Part, share: float, edges: FloatArray, least: int | None
    ) -> dict[str, NoisySums]:
        request = HistogramRequest(
            part=part, share=share, agreed=schema, coefficients=coefficients, edges=edges
        )
        return ask_for_sums(task, count_scores, sites, request, 2 * BINS, least)

    # The first histogram shows where the margins and the events lie, and so where to put the bins.
    margins, calibration = _guessed_margins(coefficients, schema), None
    for share in shares.VALIDATION:
        edges = _rounded(margins.edges(calibration))
        sums, noise = added_up(
            count(roster.federation, "validation", share, edges, task.least).values()
        )
        margins = Margins.of(edges, sums.reshape(2, -1).sum(axis=0))
        validation = Histogram.of(sums, noise, margins.within(edges))
        calibration = validation.calibration()
    assert calibration is not None
    threshold = _threshold(task, validation, margins, calibration)

    edges = _rounded(_with_threshold(margins.edges(calibration), calibration, threshold))
    points = margins.within(edges)
    large = [site for site in roster.outside if roster.sites[site].labelled >= MIN_RELEASE_PATIENTS]
    replies = {
        "test": count(roster.federation, "test", shares.EACH_PART, edges, task.least),
        "outside": count(large, "all", shares.OUTSIDE, edges, None if task.least is None else 0),
    }
    log_odds = calibration.log_odds(margins.stand_ins(_STAND_INS))
    n_terms, min_cell = 2 + len(schema.owner), task.study.min_cell
    tallies, evidence = [], []
    for rows, by_site in replies.items():
        for site, reply in by_site.items():
            histogram = Histogram.of(reply.sums, reply.deviation, points)
            if not histogram.is_usable or reply.sums.sum() < min_cell:
                continue
            tallies.append(histogram.tally(calibration, threshold).row(site, rows, GLOBAL))
            if rows == "outside":
                found = histogram.evidence(calibration, log_odds.mean(), n_terms, min_cell)
                evidence.append({"site": site, "evidence": found})

    tally = validation.tally(calibration, threshold)
    names = [metric.name for metric in Binary().compared_metrics]
    source = {name: float(np.clip(tally.metrics[name], 0, 1)) for name in names}
    trained = Trained(
        checkpoints=[checkpoint],
        digest=checkpoint.digest,
        base_score=task.given["data_prep"]["base_score"],
        calibration=calibration,
        threshold=threshold,
        source=source,
        patients=tally.labelled,
        events=tally.events,
        centre=float(log_odds.mean()),
        spread=float(log_odds.std()),
        federation_auc=source["auc"],
        auc_noise=tally.noise["auc"] ** 2,
    )
    return {
        "trained": trained,
        "tallies": tallies,
        "performance": [
            row | {name: np.clip(row[name], 0, 1) for name in names} for row in tallies
        ],
        "evidence": evidence,
        "importance": Logistic(task.study.ehr, schema).importance(model),
        "absences": absences,
    }


def _train(task: Task, schema: TableSchema) -> tuple[FloatArray, list[Json]]:
    """Return the coefficients, and a row for each round that a site missed."""
    prepared, sites, privacy = task.given["data_prep"], task.roster.federation, task.study.privacy
    assert privacy.epsilon is not None
    absences: list[Json] = []
    rounds = iter(range(1, ROUNDS + 1))

    def noisy_gradient(
        coefficients: FloatArray, centres: FloatArray, scales: FloatArray, bound: float
    ) -> FloatArray:
        request = GradientRequest(
            part="training",
            share=shares.EACH_PART / ROUNDS,
            agreed=schema,
            coefficients=coefficients,
            centres=centres,
            scales=scales,
            bound=bound,
        )
        replies = ask_for_sums(task, sum_gradients, sites, request, len(coefficients), task.least)
        number = next(rounds)
        for site in sorted(set(sites) - set(replies)):
            absences.append({"round": number, "site": site, "reason": task.sites.lost[site]})
        task.sites.report(f"ehr: {sum_gradients.name}, round {number} of {ROUNDS}")
        return added_up(replies.values())[0]

    n = sum(row["training"] for row in prepared["splits"])
    noise = math.sqrt(len(sites) / (shares.EACH_PART * cost_of(privacy.epsilon, privacy.delta)))
    return descend(noisy_gradient, schema, n, prepared["base_score"], noise), absences


def _guessed_margins(coefficients: FloatArray, schema: TableSchema) -> Margins:
    """The distribution of the margins if they were normal, and the predictors independent."""
    means, covariance = schema.unit_moments()
    slopes = coefficients[1:]
    deviation = math.sqrt(max(float(slopes @ covariance @ slopes), _LEAST_SPREAD**2))
    return Margins.normal(coefficients[0] + slopes @ means, deviation)


def _rounded(edges: FloatArray) -> FloatArray:
    """Round the edges, so that a resumed study repeats its requests, and keep them apart."""
    return edges.round(6) + 1e-6 * np.arange(len(edges))


def _threshold(
    task: Task, validation: Histogram, margins: Margins, calibration: Calibration
) -> float:
    def count_found(threshold: float) -> tuple[float, float]:
        flagged, _ = validation.flagged(calibration, threshold)
        return float(validation.events @ flagged), float(validation.noise**2 * flagged @ flagged)

    settings = task.study.ehr
    risks = calibration.risk(margins.stand_ins(_STAND_INS))
    events = max(float(validation.events.sum()), 0)
    return settings.threshold or threshold_for_sensitivity(
        risks, events, settings.target_sensitivity, count_found
    )


def _with_threshold(edges: FloatArray, calibration: Calibration, threshold: float) -> FloatArray:
    """Move the nearest edge to the threshold, so that a histogram shows who is flagged."""
    if not threshold:
        return edges
    cut = (special.logit(threshold) - calibration.intercept) / calibration.slope
    return np.where(np.arange(len(edges)) == np.abs(edges - cut).argmin(), cut, edges)
