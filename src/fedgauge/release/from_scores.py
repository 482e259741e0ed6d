"""Computing a release's aggregates from a table of anyone's scores and their outcomes."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from fedgauge.disclosure.budget import Budget
from fedgauge.disclosure.cells import MIN_OF_EACH_OUTCOME, cases_per_cell
from fedgauge.errors import InputError
from fedgauge.estimators.bins import cell_starts, rounded_apart
from fedgauge.estimators.risk import site_evidence
from fedgauge.estimators.risk.relations import Relations
from fedgauge.estimators.risk.score_scale import fit_scale
from fedgauge.estimators.risk.sketch import Sketch
from fedgauge.estimators.risk.source import ScoreProfile
from fedgauge.estimators.shared_outcomes import SharedOutcomes
from fedgauge.estimators.target import Target
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.column_summary import (
    ColumnSummary,
    describe_column,
    published_percentiles,
)
from fedgauge.inputs.tables.outcomes import Outcome
from fedgauge.inputs.tables.schema import Column, TableSchema, encode
from fedgauge.inputs.tables.shared_schema import agree_schema
from fedgauge.inputs.tables.table import Table
from fedgauge.metrics.minimums import Minimum
from fedgauge.metrics.registry import AUC, PREVALENCE
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.outcomes.base import Labels
from fedgauge.outcomes.binary import Binary
from fedgauge.parameters.study import Study
from fedgauge.patients import Patients
from fedgauge.plans.defaults import PATH
from fedgauge.records import FloatArray, IntArray, Json
from fedgauge.release.builder import ValidationData, build_card, too_few_to_release
from fedgauge.release.folder import ReleaseContents
from fedgauge.release.known_sites import (
    EXACT,
    WITH_NOISE,
    KnownSite,
    coarse_profile,
    with_known_sites,
)
from fedgauge.release.model_card import SiteRecord
from fedgauge.release.score_column import ScoreModel, ScoreSummary
from fedgauge.scores import Covariates, RiskScores

logger = logging.getLogger(__name__)

_MOST_THRESHOLDS = 200  # that `default_threshold` chooses among
_SHARE_BESIDE_SITES = 0.25  # of the budget, for the whole table, which is larger than any site


@dataclass(frozen=True)
class ScoreTable:
    """The cases of a validation table that have both a score and an outcome.

    Attributes
    ----------
    table : Table
        Their rows, without the columns of any other model or finding.
    study : Study
        It names the other columns, and has the settings.
    outcome : Binary
    score_scale : {"probability", "percent", "points"}
        How the file gave the score. Percentages are probabilities in `scores`.
    observed : Labels
    rows : ndarray of int
        Each row's place in the file.
    sites : dict
        The places among these cases of each site's, by its name.
    budget : Budget or None
        What the release may reveal of a patient. None allows exact figures.
    images : dict or None
        The `ImageSchema` of the cases' images.
    """

    table: Table
    study: Study
    outcome: Binary
    score_column: str
    score_scale: str
    site_column: str | None
    scores: FloatArray
    observed: Labels
    patients: Patients
    rows: IntArray
    sites: dict[str, IntArray]
    budget: Budget | None
    images: Json | None = None

    def __post_init__(self) -> None:
        events = self.patients.count_with(self.observed.classes == 1)
        for problem in too_few_to_release(self.patients.count, events, self.study.min_cell):
            raise InputError(
                f"{self.table.source}: {len(self.rows)} rows have a score and an outcome, and "
                f"{events} patients had the outcome. {problem.text}"
            )

    def shared(self, scores: RiskScores, rows: IntArray, share: float) -> SharedOutcomes:
        """The outcomes of some `rows`, whose `scores` these are, for a `share` of the budget."""
        target = Target(self.outcome, scores, self.patients.cases(rows), None, self.study.min_cell)
        budget = self.budget and self.budget.part(share)
        return SharedOutcomes.of(target, self.observed.cases(rows), budget)


def release_from_scores(
    given: ScoreTable, threshold: float | None, minimum: Minimum | None, **description: object
) -> ReleaseContents:
    """Make a release. `threshold` is a score; by default it gives the target sensitivity.

    `description` holds further fields of the model card.
    """
    study = given.study
    patients = given.patients
    schema = _schema(given)
    covariates = schema.covariates(encode(given.table, schema).features)
    sites = {
        name: rows
        for name, rows in given.sites.items()
        if patients.cases(rows).count >= study.min_cell
        and given.outcome.shortcoming(given.observed.cases(rows)) is None
    }
    everyone = np.arange(len(given.rows))
    share = _SHARE_BESIDE_SITES if sites else 1
    shared = given.shared(_as_given(given, threshold), everyone, share)
    labels = shared.classes
    if np.bincount(labels, minlength=2).min() < MIN_OF_EACH_OUTCOME:
        raise InputError(
            f"{given.table.source}: so few patients have one of the outcomes that the noise which "
            "hides them leaves nothing to measure. Add patients or, if agreed, give --exact."
        )
    model = _score_model(given, labels, schema.columns[0], threshold)
    scores = model.scores(given.scores, covariates, model.score_threshold)

    # A default threshold was chosen on these very outcomes, so they are measured there as they are.
    at_threshold = replace(shared, decisions=scores.decisions(), noise={})
    overall = shared.values() if threshold is not None else at_threshold.values()
    overall["auc"] = round(shared.statistic(AUC).value, 3)
    doubt = max(map(shared.inflation, (PREVALENCE, AUC))) * len(labels) / patients.count
    validation = ValidationData(
        n=patients.count,
        events=round(patients.count * labels.mean()),
        auc=overall["auc"],
        flagged=float(scores.flagged.mean()),
        calibration=model.calibration.model_copy(
            update={"covariance": model.calibration.covariance * doubt}
        ),
        centre=round(scores.log_odds.mean(), 2),
        auc_noise=shared.noise["auc"].variance if shared.noise else 0,
        spread=float(scores.log_odds.std()),
    )
    known = {}
    for name, rows in sites.items():
        own = scores.cases(rows)
        at_site = given.shared(own, rows, 1 - share)
        if site := KnownSite.of(own, at_site, validation.centre, study.min_cell):
            known[name] = site

    cell = cases_per_cell(patients, study.min_cell)
    moments = site_evidence.moments(scores, cell)
    # The checks need the correlations within a site, which those of stacked sites would overstate.
    within = [site.relations for site in known.values() if site.measured]
    relations = Relations.pooled(within) if within else Relations.of(covariates, cell)
    summary = ScoreSummary(
        scale=model.scale,
        calibration=model.calibration,
        score_threshold=model.score_threshold,
        score_column=given.score_column,
        score_profile=model.profile,
        threshold=scores.threshold,
        gain=_weights(schema, relations),
        validation=overall,
        federation_auc=overall["auc"],
        # The model did not learn from these rows, so they are no evidence that it missed nothing.
        federation=validation.with_moments(moments / moments[0, 0]),
        profiles=[coarse_profile(covariates)],
        evidence={},
        measured={},
        points={},
        relations=None if within else relations,
        fitted_on=_sketches(given, covariates, list(sites.values())),
        images=given.images,
    )
    card = build_card(
        study,
        "score",
        given.outcome,
        minimum or study.ehr.minimum,
        [
            SiteRecord(
                name="all validation patients",
                federated=True,
                n=patients.count,
                n_measured=patients.count,
                measured=overall,
            )
        ],
        validation.objections(study.min_cell),
        model=f"a score, validated on {patients.count:,} patients",
        score_scale=given.score_scale,
        threshold=scores.threshold,
        score_threshold=model.score_threshold,
        cautions=[WITH_NOISE if given.budget else EXACT],
        **description,
    )
    return with_known_sites(ReleaseContents(card, schema, summary, {}), known)


def _as_given(given: ScoreTable, threshold: float | None) -> RiskScores:
    """The scores before anything is fitted to the outcomes. Only a stated threshold flags."""
    raw = given.scores
    unknown = np.full(len(raw), np.nan)
    risk = unknown if given.score_scale == "points" else np.clip(raw, 0, 1)
    least = np.inf if threshold is None else threshold
    return RiskScores(raw, unknown, np.nan, Covariates.none(len(raw)), risk, least)


def default_threshold(scores: FloatArray, labels: IntArray, study: Study) -> float:
    """A round score, which is no patient's own, that reaches the study's target sensitivity.

    It lies between two groups of `min_cell` cases, so that it does not point at one event.
    """
    order = np.argsort(scores, kind="stable")
    starts = cell_starts(len(order), study.min_cell, _MOST_THRESHOLDS)
    means = np.add.reduceat(scores[order], starts) / np.diff(starts, append=len(order))
    found = np.cumsum(labels[order][::-1])[::-1][starts] / labels.sum()
    last = int(np.flatnonzero(found >= study.ehr.target_sensitivity - 1e-12)[-1])
    threshold = means[last - 1 : last + 1].mean() if last else scores.min()
    return float(rounded_apart([threshold], scores.std() / 10)[0])


def _score_model(
    given: ScoreTable, labels: IntArray, column: Column, threshold: float | None
) -> ScoreModel:
    scores = given.scores
    study = given.study
    is_probability = given.score_scale != "points"
    if is_probability and (outside := np.count_nonzero((scores < 0) | (scores > 1))):
        limit = "100%" if given.score_scale == "percent" else "1"
        raise InputError(
            f'{given.table.source}: the score "{column.name}" is taken for a risk, but {outside:,} '
            f"of its {len(scores):,} values lie outside 0 to {limit}. Correct or empty them or, if "
            "it is no risk, give --score-scale points."
        )
    if threshold is None:
        threshold = default_threshold(scores, labels, study)
    elif not scores.min() < threshold <= scores.max():
        raise InputError(
            f"The threshold is {threshold:g}, so it would flag everyone or no one. Give it in the "
            f"score's own units: {column.expectation()}."
        )
    largest_tie = np.unique(scores, return_counts=True)[1].max() / len(scores)
    profile = ScoreProfile.of(scores).model_copy(
        update={"is_probability": is_probability, "largest_tie": round(largest_tie, 2)}
    )
    return ScoreModel(*fit_scale(scores, labels), profile, threshold)


def _sketches(given: ScoreTable, covariates: Covariates, sites: list[IntArray]) -> list[Sketch]:
    """A file may hold just one site, or only the score, so each of those has a sketch."""
    rest = np.setdiff1d(np.arange(len(given.rows)), np.concatenate([given.rows[:0], *sites]))
    min_cell = given.study.min_cell
    parts = [rows for rows in (*sites, rest) if given.patients.cases(rows).count >= MIN_PATIENTS]
    extents = [None] if covariates.values.shape[1] == 1 else [None, 1]
    return [
        Sketch.of(
            covariates.values[rows],
            given.rows[rows],
            cases_per_cell(given.patients.cases(rows), min_cell),
            inputs,
        )
        for rows in parts
        for inputs in extents
    ]


def _schema(given: ScoreTable) -> TableSchema:
    """The score, then each other column that a federation would accept as a predictor."""
    table = given.table
    study = given.study

    def summary_of(name: str) -> dict[str, ColumnSummary]:
        summary = describe_column(
            table.column(name),
            given.observed.classes,
            given.patients,
            study.min_cell,
            table=table.cells,
        )
        return {name: summary}

    percentiles = published_percentiles(given.scores, given.patients, study.min_cell)
    low, *quartiles, high = percentiles
    columns = [
        Column(
            name=given.score_column,
            kind="number",
            missing=0,
            low=low,
            high=high,
            quartiles=quartiles,
        )
    ]
    roles = [given.score_column, given.site_column, study.id_column, PATH]
    roles += given.outcome.export_columns
    taken = {name_key(name) for name in roles if name}
    for name in table.cells.columns:
        if name_key(name) in taken:
            continue
        try:
            schema, warnings = agree_schema({"": summary_of(name)}, study, may_be_empty=True)
            encode(table, schema)
        except InputError as error:
            reason = str(error).partition(". ")[0]  # the remedies that follow are a study's
            logger.warning('Left "%s" out of the checks. %s.', name, reason.rstrip("."))
            continue
        columns += schema.columns
        for warning in warnings:
            logger.warning("%s", warning.text)
    return TableSchema(columns=columns, outcome=Outcome.of(study), id_column=study.id_column)


def _weights(schema: TableSchema, relations: Relations) -> dict[str, float]:
    """Half for the score, and half for the other columns by how closely the score follows each."""
    shares = np.bincount(schema.owner, relations.correlations[0] ** 2)
    shares[0] = 0
    shares = shares / (2 * shares.sum() or 1)
    shares[0] = 1 - shares.sum()
    return {column.name: float(share) for column, share in zip(schema.columns, shares, strict=True)}
