"""What every kind of release offers: it reads a site's cases, and turns them into scores."""

from typing import Any, Protocol

import pandas as pd

from fedgauge.estimators.classifier.source import ClassSummary
from fedgauge.estimators.labels_only import NoSource
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.cases.base import Cases, Roles
from fedgauge.outcomes.base import OutcomeType
from fedgauge.release.folder import Release
from fedgauge.scores import Scores


class Predictor(Protocol):
    """A model, with or without a release. Its methods take the `cases` that its `read` gave."""

    @property
    def summary(self) -> RiskSummary | ClassSummary | NoSource:
        """The release's aggregates of its source data."""

    def read(self, data: Any, roles: Roles) -> Cases:
        """Read a site's export against the release's schema."""

    def outcome(self, cases: Any, roles: Roles) -> OutcomeType:
        """The type of outcome that the model predicts, with the user's threshold."""

    def scores(self, cases: Any) -> Scores:
        """Run the model, and any other checkpoints that the estimators need."""

    def predictions(self, cases: Any) -> pd.DataFrame:
        """Run the model alone, and return the columns of `fedgauge predict`."""


def open_predictor(release: Release, threshold: float | None, network: str | None) -> Predictor:
    """Load a release's model, with the user's `threshold` and their permission for a `network`.

    Each kind's code is imported only when it is needed: the small install has no image library.
    """
    if release.card.from_scores and release.card.track == "images":
        from fedgauge.release.class_scores import ClassScorePredictor

        return ClassScorePredictor.of_release(release, threshold)
    if release.card.from_scores:
        from fedgauge.release.score_column import ScorePredictor

        return ScorePredictor(release, threshold)
    if release.card.track == "ehr":
        from fedgauge.release.trees import TreePredictor

        return TreePredictor(release, threshold)
    from fedgauge.release.networks import NetworkPredictor

    return NetworkPredictor(release, threshold, network)
