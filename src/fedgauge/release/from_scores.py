"""Computing a release's aggregates from a table of anyone's scores and their outcomes."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fedgauge.disclosure.cells import cases_per_cell, listed_beside_total, may_give_outcomes
from fedgauge.disclosure.metrics import can_rank
from fedgauge.disclosure.noise import private_generator
from fedgauge.errors import InputError
from fedgauge.estimators.bins import cell_starts, rounded, rounded_apart
from fedgauge.estimators.risk import site_evidence
from fedgauge.estimators.risk.ofa import Profile
from fedgauge.estimators.risk.relations import Relations
from fedgauge.estimators.risk.score_scale import fit_scale
from fedgauge.estimators.risk.site_evidence import SiteEvidence
from fedgauge.estimators.risk.sketch import Sketch
from fedgauge.estimators.risk.source import ScoreProfile
from fedgauge.estimators.risk.tally import Tally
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
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.outcomes.base import Labels
from fedgauge.outcomes.binary import Binary
from fedgauge.parameters import Study
from fedgauge.patients import Patients
from fedgauge.plans.defaults import PATH
from fedgauge.records import FloatArray, IntArray, Json
from fedgauge.release.builder import ValidationData, build_card, measured_record, too_few_to_release
from fedgauge.release.folder import ReleaseContents
from fedgauge.release.model_card import SiteRecord
from fedgauge.release.score_column import ScoreModel, ScoreSummary
from fedgauge.scores import Covariates, Decisions, RiskScores

logger = logging.getLogger(__name__)

_MOST_THRESHOLDS = 200  # that `default_threshold` chooses among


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
    images: Json | None = None

    def __post_init__(self) -> None:
        events = self.patients.count_with(self.observed.classes == 1)
        for problem in too_few_to_release(self.patients.count, events, self.study.min_cell):
            raise InputError(
                f"{self.table.source}: {len(self.rows)} rows have a score and an outcome, and "
                f"{events} patients had the outcome. {problem.text}"
            )

    @cached_property
    def labels(self) -> IntArray:
        """Each case's 0 or 1, for fitting. A censored case's is imputed within its own site."""
        labels = self.observed.classes.copy()
        decisions = Decisions(np.zeros(len(labels), dtype=bool), self.scores)
        for rows in [np.arange(len(labels)), *self.sites.values()]:
            own = decisions.cases(rows), self.observed.cases(rows), self.patients.cases(rows)
            labels[rows] = self.outcome.completed(*own)
        return labels

    def record(self, name: str, scores: RiskScores, rows: IntArray, is_all: bool) -> SiteRecord:
        """Measure the model, whose `scores` are those of all the cases, on some `rows`."""
        own = scores.cases(rows).decisions(), self.observed.cases(rows), self.patients.cases(rows)
        sample = self.outcome.sample(*own)
        return measured_record(name, self.outcome, sample, self.study.min_cell, is_all)

    @cached_property
    def sites(self) -> dict[str, IntArray]:
        """The rows of each site whose figures may be listed beside those of the whole table."""
        if self.site_column is None:
            return {}
        names = self.table.text(self.site_column, "the site").to_numpy()
        if not any(names):
            raise InputError(
                f'{self.table.source}: the site column "{self.site_column}" is empty. Fill it in, '
                "or leave --site-column out."
            )
        indices = pd.Series(names).groupby(names).indices
        by_name = {str(name): np.asarray(rows) for name, rows in indices.items() if name}

        def is_safe(rows: IntArray) -> bool:
            own = self.observed.classes[rows]
            return may_give_outcomes(own, self.patients.cases(rows), self.study.min_cell)

        measurable = {
            name: rows
            for name, rows in by_name.items()
            if self.outcome.shortcoming(self.observed.cases(rows)) is None
        }
        listed = listed_beside_total(measurable, len(names), is_safe)
        return {name: by_name[name] for name in listed}


def release_from_scores(
    given: ScoreTable, threshold: float | None, minimum: Minimum | None, **description: object
) -> ReleaseContents:
    """Make a release. `threshold` is a score; by default it gives the target sensitivity.

    `description` holds further fields of the model card.
    """
    study = given.study
    labels = given.labels
    patients = given.patients
    schema = _schema(given)
    model = _score_model(given, schema.columns[0], threshold)
    covariates = schema.covariates(encode(given.table, schema).features)
    scores = model.scores(given.scores, covariates, model.score_threshold)

    records = [given.record("all validation patients", scores, np.arange(scores.n), is_all=True)]
    overall = records[0].measured
    covariance = model.calibration.covariance * len(labels) / patients.count
    validation = ValidationData(
        n=patients.count,
        events=patients.count_with(labels == 1),
        auc=overall["auc"],
        flagged=float(scores.flagged.mean()),
        calibration=model.calibration.model_copy(update={"covariance": covariance}),
        centre=round(scores.log_odds.mean(), 2),
        spread=float(scores.log_odds.std()),
    )
    sites = given.sites
    evidence = {}
    measured = {}
    large_sites = []
    for name, rows in sites.items():
        own = scores.cases(rows)
        own_patients = patients.cases(rows)
        evidence[name] = SiteEvidence.of(
            own, labels[rows], own_patients, validation.centre, study.min_cell
        )
        if own_patients.count >= study.ofa.min_patients:
            large_sites.append((own.covariates, cases_per_cell(own_patients, study.min_cell)))
            events = own_patients.count_with(labels[rows] == 1)
            if can_rank(events, own_patients.count, study.min_cell):
                records.append(given.record(name, scores, rows, is_all=False))
                measured[name] = _with_noise_for_gaps(records[-1].measured, given, scores, rows)

    cell = cases_per_cell(patients, study.min_cell)
    moments = site_evidence.moments(scores, cell)
    large_sites = large_sites or [(covariates, cell)]
    relations = Relations.pooled([Relations.of(*site) for site in large_sites])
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
        profiles=_profiles([own for own, _ in large_sites]),
        evidence=evidence,
        measured=measured,
        points={},
        relations=relations,
        fitted_on=_sketches(given, covariates, list(sites.values())),
        images=given.images,
    )
    card = build_card(
        study,
        "score",
        given.outcome,
        minimum or study.ehr.minimum,
        records,
        validation.objections(study.min_cell),
        model=f"a score, validated on {patients.count:,} patients",
        score_scale=given.score_scale,
        threshold=scores.threshold,
        score_threshold=model.score_threshold,
        **description,
    )
    return ReleaseContents(card, schema, summary, {})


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


def _with_noise_for_gaps(
    exact: dict[str, float], given: ScoreTable, scores: RiskScores, rows: IntArray
) -> dict[str, float]:
    """A site's metrics for `site_mean`, which those that were withheld would otherwise bias."""
    if given.observed.times is not None:  # a tally has no place for a censored patient
        return exact
    own = scores.cases(rows)
    labels = given.labels[rows]
    rng = private_generator(own.covariates.values, labels, own.flagged)
    patients = given.patients.cases(rows)
    tally = Tally.of(own.decisions(), labels, patients, exact, given.study.min_cell, rng)
    return {name: round(tally.metrics[name], 3) for name in exact}


def _score_model(given: ScoreTable, column: Column, threshold: float | None) -> ScoreModel:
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
        threshold = default_threshold(scores, given.labels, study)
    elif not scores.min() < threshold <= scores.max():
        raise InputError(
            f"The threshold is {threshold:g}, so it would flag everyone or no one. Give it in the "
            f"score's own units: {column.expectation()}."
        )
    largest_tie = np.unique(scores, return_counts=True)[1].max() / len(scores)
    profile = ScoreProfile.of(scores).model_copy(
        update={"is_probability": is_probability, "largest_tie": round(largest_tie, 2)}
    )
    return ScoreModel(*fit_scale(scores, given.labels), profile, threshold)


def _profiles(sites: list[Covariates]) -> list[Profile]:
    """For the data checks: the columns that some site lacks, and the range of upper quartiles."""
    first_inputs = np.unique(sites[0].column, return_index=True)[1]
    missing = [np.isnan(site.values[:, first_inputs]).mean(axis=0) for site in sites]
    ever_empty = np.max(missing, axis=0) >= 0.9
    upper = pd.DataFrame([pd.DataFrame(s.unit_scale(s.values)).quantile(0.75) for s in sites])
    return [
        Profile(missing=ever_empty, upper_quartiles=end, centroid=np.empty(0))
        for end in rounded([upper.min(), upper.max()], digits=1)
    ]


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
            table.column(name), given.labels, given.patients, study.min_cell, table=table.cells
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
