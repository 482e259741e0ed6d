"""The cases that an estimate is for, as estimators see them."""

from dataclasses import dataclass

from fedgauge.outcomes.base import OutcomeType
from fedgauge.patients import Patients
from fedgauge.records import FloatArray
from fedgauge.scores import RiskScores, Scores
from fedgauge.stays import Stays


@dataclass(frozen=True)
class Target:
    """A model's scores on some cases. It has no labels, so no estimator can see the answer.

    Attributes
    ----------
    outcome : OutcomeType
    scores : RiskScores or ClassScores
    patients : Patients
    prior : ndarray of shape (n_classes,), optional
        The class distribution, if the user stated it.
    min_cell : int
        The fewest patients behind any summary of these cases.
    """

    outcome: OutcomeType
    scores: Scores
    patients: Patients
    prior: FloatArray | None = None
    min_cell: int = 1

    @property
    def stays(self) -> Stays | None:
        """For an early-warning score, each case's scores over time."""
        return self.scores.stays if isinstance(self.scores, RiskScores) else None

    @property
    def main_index(self) -> int:
        """The index of a release's own model among its checkpoints, of which it is the last."""
        return 0 if isinstance(self.scores, RiskScores) else len(self.scores.preds) - 1
