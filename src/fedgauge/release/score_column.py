"""A release of anyone's model, and its predictor: a column of scores in the export."""

from pathlib import Path

import numpy as np
import pandas as pd

from fedgauge.errors import InputError
from fedgauge.estimators.risk.calibration import Calibration
from fedgauge.estimators.risk.score_scale import ScoreScale
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.account import left_out
from fedgauge.inputs.cases.base import Roles
from fedgauge.inputs.cases.tables import TableCases
from fedgauge.inputs.tables.cells import numbers
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.metrics.auc import auc, auc_variance
from fedgauge.records import FloatArray, IntArray
from fedgauge.release.folder import SCHEMA, SOURCE, Release
from fedgauge.scores import RiskScores

_ENOUGH = 20  # cases, to judge the scores as a whole


class ScoreSummary(RiskSummary):
    """source.json. The score is the first column of the schema."""

    scale: ScoreScale
    calibration: Calibration


class ScorePredictor:
    def __init__(self, release: Release, threshold: float | None = None) -> None:
        self.schema, self.summary = (
            release.read(TableSchema, SCHEMA),
            release.read(ScoreSummary, SOURCE),
        )
        self.column, self.threshold = self.schema.columns[0], threshold or self.summary.threshold

    def read(self, data: Path | pd.DataFrame, roles: Roles) -> TableCases:
        cases = TableCases(data, self.schema, roles)
        scores = self._scores(cases)
        if roles.by_period:  # each period is checked by itself
            return cases
        where, known = f'{cases.table.source}: column "{self.column.name}"', ~np.isnan(scores)
        if not known.any():
            raise InputError(f"{where} holds no score. It should hold {self.column.expectation()}.")
        self._require_same_scale(scores[known], where)
        if known.sum() >= _ENOUGH:
            require_a_ranking(scores[known], cases.labels[known], where, errors=3)
        if not known.all():
            severity = "problem" if known.mean() < 0.8 else "caution"
            lost = left_out("no_score", scores[~known], "rows", "they have no score", severity)  # type: ignore[arg-type]
            cases.keep(np.flatnonzero(known), lost)
        return cases

    def _scores(self, cases: TableCases) -> FloatArray:
        return numbers(cases.table.column(self.column.name, "the model's score"))[0]

    def _require_same_scale(self, scores: FloatArray, where: str) -> None:
        column, (low, high) = self.column, self.summary.scale.domain
        outside = (scores < column.low - column.span / 4) | (scores > column.high + column.span / 4)
        impossible = self.summary.scale.kind == "risk" and (scores < low) | (scores > high)
        shrunk = column.high > 5 and scores.max() <= 1 and (scores % 1).any()
        if np.any(impossible) or (len(scores) >= _ENOUGH and (outside.mean() > 0.5 or shrunk)):
            raise InputError(
                f"{where} runs from {scores.min():g} to {scores.max():g}, which is another scale "
                f"than the release's: it expects {column.expectation()}. Convert the column."
            )

    def scores(self, cases: TableCases) -> RiskScores:
        raw = np.nan_to_num(self._scores(cases), nan=self.column.quartiles[1])
        log_odds = self.summary.calibration.log_odds(self.summary.scale.margins(raw))
        covariates = self.schema.covariates(cases.encoded.features)
        return self.summary.scores(raw, log_odds, self.threshold, covariates)

    def predictions(self, cases: TableCases) -> pd.DataFrame:
        scores = self.scores(cases)
        return pd.DataFrame({"risk": scores.risk, "flagged": scores.flagged.astype(int)})


def require_a_ranking(scores: FloatArray, labels: IntArray, where: str, errors: float) -> None:
    """Refuse a constant score, and one whose AUC is so many standard `errors` under one half."""
    if scores.min() == scores.max():
        raise InputError(
            f"{where} is {scores[0]:g} for every patient, so it ranks nobody. Check the export."
        )
    events, others = int((labels == 1).sum()), int((labels == 0).sum())
    measured = auc(scores[labels >= 0], labels[labels >= 0])
    if events and others and measured < 0.5 - errors * auc_variance(0.5, events, others) ** 0.5:
        raise InputError(
            f"{where} runs the wrong way: its AUC is {measured:.2f}. A higher score must mean a "
            "higher risk, and 1 must mean the outcome. Negate the score, or correct the outcome."
        )
