"""Computing a release's aggregates from a table of anyone's scores and their outcomes."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.estimators.bins import rounded, rounded_apart
from fedgauge.estimators.risk import site_evidence
from fedgauge.estimators.risk.calibration import OutcomeBins, margin_for_sensitivity
from fedgauge.estimators.risk.ofa import Profile
from fedgauge.estimators.risk.relations import Relations
from fedgauge.estimators.risk.score_scale import fit_scale
from fedgauge.estimators.risk.site_evidence import SiteEvidence
from fedgauge.estimators.risk.sketch import Sketch
from fedgauge.estimators.risk.source import ScoreProfile
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.tables import patients_of
from fedgauge.inputs.tables.cells import name_key
from fedgauge.inputs.tables.column_summary import ColumnSummary, describe_column, inner_percentiles
from fedgauge.inputs.tables.outcomes import LABEL_FLAGS, Outcome
from fedgauge.inputs.tables.schema import Column, TableSchema, encode
from fedgauge.inputs.tables.score_columns import read_scores
from fedgauge.inputs.tables.shared_schema import agree_schema
from fedgauge.inputs.tables.table import Table
from fedgauge.metrics.disclosure import can_rank, few_on_a_side, without
from fedgauge.metrics.metric import measure
from fedgauge.metrics.registry import AT_THRESHOLD
from fedgauge.metrics.sample_sizes import MIN_PATIENTS
from fedgauge.outcomes.binary import Binary
from fedgauge.parameters import Study
from fedgauge.patients import Patients
from fedgauge.records import FloatArray, IntArray
from fedgauge.release.builder import ValidationData, build_card, too_few_to_release
from fedgauge.release.folder import ReleaseContents
from fedgauge.release.model_card import SiteRecord
from fedgauge.release.score_column import ScoreModel, ScoreSummary
from fedgauge.scores import Covariates, RiskScores

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScoreTable:
    """The rows of a validation table that have both a score and an outcome.

    Attributes
    ----------
    study : Study
        It names the other columns, and has the settings.
    rows : ndarray of int
        Each row's place in the file.
    """

    table: Table
    study: Study
    score_column: str
    site_column: str | None
    scores: FloatArray
    labels: IntArray
    rows: IntArray

    @classmethod
    def of(cls, table: Table, study: Study, score_column: str, site_column: str | None) -> Self:
        """Read the scores and outcomes, and refuse a table with too few patients."""
        scores, account = read_scores(table, score_column)
        table = table.with_column(score_column, scores)
        table.column(study.label_column, "name it with --label-column")
        labels, unknown = Outcome.of(study).read_with_account(table, LABEL_FLAGS)
        log_account(table.source, [*account, *unknown])
        rows = np.flatnonzero(np.isfinite(scores) & (labels >= 0))
        if len(rows) < len(table):
            logger.warning(
                "Left out %d rows that lack a score or an outcome.", len(table) - len(rows)
            )
        name = table.require(score_column)
        usable = cls(table.rows(rows), study, name, site_column, scores[rows], labels[rows], rows)
        n = usable.patients.count
        events = usable.patients.count_with(usable.labels == 1)
        for problem in too_few_to_release(n, events, study.min_cell):
            raise InputError(
                f"{table.source}: {len(rows)} rows have a score and an outcome, and {events} "
                f"patients had the outcome. {problem.text}"
            )
        return usable

    @cached_property
    def patients(self) -> Patients:
        """The patient of each row."""
        return patients_of(self.table, self.study.id_column)

    def sites(self) -> dict[str, IntArray]:
        """The rows of each site that has `min_cell` patients."""
        if self.site_column is None:
            return {}
        names = self.table.text(self.site_column, "the site").to_numpy()
        if not any(names):
            raise InputError(
                f'{self.table.source}: the site column "{self.site_column}" is empty. Fill it in, '
                "or leave --site-column out."
            )
        by_name = pd.Series(names).groupby(names).indices
        return {
            str(name): np.asarray(rows)
            for name, rows in by_name.items()
            if name and self.patients.cases(rows).count >= self.study.min_cell
        }


def release_from_scores(given: ScoreTable, threshold: float | None) -> ReleaseContents:
    """Make a release. `threshold` is a score; by default it gives the target sensitivity."""
    study = given.study
    labels = given.labels
    patients = given.patients
    schema = _schema(given)
    model = _score_model(given, schema.columns[0], threshold)
    covariates = schema.covariates(encode(given.table, schema).features)
    scores = model.scores(given.scores, covariates, model.score_threshold)

    overall = _measured(scores, labels, study.min_cell)
    covariance = model.calibration.covariance * len(labels) / patients.count
    validation = ValidationData(
        n=patients.count,
        events=patients.count_with(labels == 1),
        auc=overall["auc"],
        calibration=model.calibration.model_copy(update={"covariance": covariance}),
        centre=round(scores.log_odds.mean(), 2),
    )
    sites = given.sites()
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
            large_sites.append(own.covariates)
            events = own_patients.count_with(labels[rows] == 1)
            if can_rank(events, own_patients.count, study.min_cell):
                measured[name] = _measured(own, labels[rows], study.min_cell)

    moments = site_evidence.moments(scores, study.min_cell)
    large_sites = large_sites or [covariates]
    relations = Relations.pooled([Relations.of(own, study.min_cell) for own in large_sites])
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
        profiles=_profiles(large_sites),
        evidence=evidence,
        measured=measured,
        points={},
        relations=relations,
        fitted_on=_sketches(given, covariates, list(sites.values())),
    )

    def record(name: str, n: int, values: dict[str, float], federated: bool = False) -> SiteRecord:
        return SiteRecord(name=name, federated=federated, n=n, n_measured=n, measured=values)

    records = [record("all validation patients", patients.count, overall, federated=True)]
    records += [
        record(name, patients.cases(sites[name]).count, own) for name, own in measured.items()
    ]
    card = build_card(
        study,
        "ehr",
        Binary(),
        study.ehr.minimum,
        records,
        validation.objections(study.min_cell),
        task=f'predict "{study.label_column}" from the column "{given.score_column}"',
        model=f"another's score, validated on {patients.count:,} patients",
        from_scores=True,
        threshold=scores.threshold,
        score_threshold=model.score_threshold,
    )
    return ReleaseContents(card, schema, summary, {})


def _score_model(given: ScoreTable, column: Column, threshold: float | None) -> ScoreModel:
    scores = given.scores
    study = given.study
    if threshold is None:
        bins = OutcomeBins.of(scores, given.labels, study.min_cell)
        found = max(margin_for_sensitivity(bins, study.ehr.target_sensitivity), scores.min())
        threshold = float(rounded_apart([found], scores.std() / 10)[0])
    elif not scores.min() < threshold <= scores.max():
        raise InputError(
            f"The threshold is {threshold:g}, so it would flag everyone or no one. Give it in the "
            f"score's own units: {column.expectation()}."
        )
    largest_tie = np.unique(scores, return_counts=True)[1].max() / len(scores)
    profile = ScoreProfile(
        is_probability=bool(scores.min() >= 0 and scores.max() <= 1 and (scores % 1).any()),
        whole_numbers=not (scores % 1).any(),
        largest_tie=round(largest_tie, 2),
    )
    return ScoreModel(*fit_scale(scores, given.labels, study.min_cell), profile, threshold)


def _measured(scores: RiskScores, labels: IntArray, min_cell: int) -> dict[str, float]:
    """Rounded, since the sites' figures could otherwise be subtracted from the whole table's."""
    values = measure(Binary().compared_metrics, scores.decisions(), labels, min_cell)
    if few_on_a_side(scores.flagged, min_cell):
        values = without(values, AT_THRESHOLD)
    return {name: round(value, 3) for name, value in values.items()}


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
    parts = [rows for rows in (*sites, rest) if len(rows) >= MIN_PATIENTS]
    extents = [None] if covariates.values.shape[1] == 1 else [None, 1]
    return [
        Sketch.of(covariates.values[rows], given.rows[rows], min_cell, inputs)
        for rows in parts
        for inputs in extents
    ]


def _schema(given: ScoreTable) -> TableSchema:
    """The score, then each other column that a federation would accept as a predictor."""
    table = given.table
    study = given.study

    def summary_of(name: str) -> dict[str, ColumnSummary]:
        return {
            name: describe_column(table.column(name), given.labels, study.min_cell, named=False)
        }

    low, *quartiles, high = inner_percentiles(given.scores)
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
    roles = [given.score_column, study.label_column, given.site_column, study.id_column]
    taken = {name_key(name) for name in roles if name}
    for name in table.cells.columns:
        if name_key(name) in taken:
            continue
        try:
            schema, warnings = agree_schema({"": summary_of(name)}, study, may_be_empty=True)
            encode(table, schema)
        except InputError:
            logger.warning('Left "%s" out of the checks: it is a date, an id or free text.', name)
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
