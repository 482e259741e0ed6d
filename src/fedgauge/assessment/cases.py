"""A site's cases under a release: what assessing, sampling and predicting need of either track."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from fedgauge.assessment.checks.check import Check, Difference
from fedgauge.errors import InputError
from fedgauge.estimators.classifier.priors import Prior
from fedgauge.estimators.results import Estimate
from fedgauge.inputs.tables.table import Table
from fedgauge.records import FloatArray, IntArray
from fedgauge.release.folder import Release

Data: TypeAlias = str | PathLike[str] | pd.DataFrame
FEWEST_CASES = 30


@dataclass(frozen=True)
class Options:
    """The flags of `fedgauge assess`."""

    class_prior: Prior | None = None
    prevalence: float | None = None
    threshold: float | None = None
    label_column: str | None = None
    id_column: str | None = None
    group_by: str | None = None
    site: str | None = None
    network: str | None = None
    read_labels: bool = True

    def __post_init__(self) -> None:
        if self.class_prior is not None and self.prevalence is not None:
            raise InputError("Give either a class prior or a prevalence, not both.")
        for name, value in (("prevalence", self.prevalence), ("threshold", self.threshold)):
            if value is not None and not (isinstance(value, float | np.floating) and 0 < value < 1):
                raise InputError(
                    f"The {name} is {value!r}. Give a fraction between 0 and 1, like 0.15."
                )


class Cases(ABC):
    """`rows` arguments choose a subgroup; None is the whole site, which a prior describes."""

    name: str  # of the file or folder
    digest: str
    table: Table  # the columns that came with the cases
    id_name: str
    ids: pd.Series
    metrics: list[str]
    labels: IntArray  # those that came with the data; -1 where unknown
    has_prior: bool
    threshold: float | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @abstractmethod
    def checks(self) -> tuple[list[Check], list[Difference]]: ...

    @abstractmethod
    def read_labels(self, table: Table, column: str) -> IntArray: ...

    @abstractmethod
    def auto(self, rows: IntArray | None, audit: IntArray | None) -> list[Estimate]: ...

    @abstractmethod
    def published(self) -> list[Estimate]:
        """The papers' estimates and the baselines, for the whole site."""

    @abstractmethod
    def measure(self, rows: IntArray | None, labels: IntArray) -> dict[str, dict[str, float]]:
        """By model and metric."""

    @abstractmethod
    def shortage(self, rows: IntArray | None, auto: list[Estimate]) -> str | None:
        """Why there are too few cases to say anything, if there are."""

    @abstractmethod
    def label_worth(self, metric: str) -> float:
        """How many cases of this metric one label is worth."""

    @abstractmethod
    def forecasts(self, labels: IntArray) -> tuple[FloatArray, IntArray]:
        """For the labelled cases: the model's probability of an event, and whether it happened."""

    @abstractmethod
    def predictions(self) -> pd.DataFrame: ...


def open_cases(release: Release, data: Data, options: Options) -> Cases:
    """Each track's code is imported only when needed: a table must not bring in torch."""
    if not isinstance(data, str | PathLike | pd.DataFrame):
        raise InputError(f"The data must be a path or a DataFrame, not {type(data).__name__}.")
    given = data if isinstance(data, pd.DataFrame) else Path(data)
    if release.card.track == "ehr":
        from fedgauge.assessment.risk import TableCases

        return TableCases(release, given, options)
    from fedgauge.assessment.classifier import ImageCases

    return ImageCases(release, given, options)
