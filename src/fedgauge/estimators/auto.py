"""What `auto`, fedgauge's own label-free estimator, offers for every kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fedgauge.estimators.regression import Line
from fedgauge.estimators.results import GLOBAL, Estimate
from fedgauge.messages import Message
from fedgauge.metrics.metric import Metric
from fedgauge.records import FloatArray
from fedgauge.scores import Decisions


@dataclass(frozen=True)
class ClassMixOutlook:
    """How an estimate of accuracy depends on a class distribution that nobody has stated.

    Attributes
    ----------
    assumed : ndarray of shape (n_classes,)
        The class distribution that the estimate assumes.
    widths : dict
        The forecast width of accuracy's future interval, by what else might be known.
    by_share : dict
        With two classes, the estimates at each share of the class `along`.
    by_class : dict
        With more classes: for each, its share and the accuracy if it were rarer, then commoner.
    """

    assumed: FloatArray
    widths: dict[str, float]
    along: int
    by_share: dict[float, dict[str, Estimate]]
    by_class: dict[str, list[tuple[float, Estimate]]]


@dataclass(frozen=True)
class AgreementLine:
    """How often each pair of checkpoints agrees, on the validation cases and at the target.

    `line` is the regression of the second on the first, both on the probit scale.
    """

    validation: FloatArray
    target: FloatArray
    line: Line


class Auto(ABC):
    """`auto`, set up for one target. docs/auto.md describes its method for each kind of model.

    In the methods, `model` is one of `models`, and `decisions` are that model's on the target.
    """

    @property
    def models(self) -> dict[str, int]:
        """The index of the checkpoint of each model to evaluate, by the model's name."""
        return {GLOBAL: 0}

    @abstractmethod
    def estimates(
        self, model: str, decisions: Decisions, metrics: Sequence[Metric]
    ) -> list[Estimate]:
        """Estimate label-free metrics, with intervals. Returns one row for each metric."""

    @abstractmethod
    def expected_outcomes(self, model: str, decisions: Decisions) -> FloatArray:
        """The best guess at each case's outcome, in a form that `Sample.outcomes` takes."""

    @abstractmethod
    def objections(self) -> list[Message]:
        """The reasons why the estimates, however good, are no evidence that the model suits."""

    def checks(self) -> Iterator[Message]:
        """Yield what the scores themselves show about the data, or about a stated prior."""
        yield from ()

    def advice(self, headline: Estimate) -> Iterator[Message]:
        """Yield what would narrow the `headline` estimate, or the others, short of labels."""
        yield from ()

    def known_range(self, metric: str) -> tuple[int, float, float] | None:
        """The number of other sites that measured a metric, and the range that held most."""
        return None

    def class_mix_outlook(self, headline: Estimate) -> ClassMixOutlook | None:
        """How the `headline` estimate depends on the class distribution, if that matters."""
        return None

    def agreement_line(self) -> AgreementLine | None:
        """The agreement of the model's checkpoints, if it has enough of them for a line."""
        return None
