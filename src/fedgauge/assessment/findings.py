"""What an assessment found, for the whole site and for each group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fedgauge.assessment.board import Usefulness
from fedgauge.assessment.calibration import CalibrationCurve
from fedgauge.assessment.checks.check import Check
from fedgauge.assessment.evaluation import Basis, Evaluation
from fedgauge.assessment.fairness import Gap
from fedgauge.assessment.request import Request
from fedgauge.assessment.verdict import Verdict
from fedgauge.estimators.results import Estimate, results_table
from fedgauge.messages import Message
from fedgauge.records import Json


@dataclass(frozen=True)
class Group:
    """The whole site, or a subgroup that is named COLUMN=VALUE."""

    name: str
    verdict: Verdict
    reasons: list[Message]
    basis: Basis
    rows: list[Json]
    forecasts: dict[str, Estimate]

    @property
    def can_be_judged(self) -> bool:
        return self.reasons[0].code not in ("too_few_cases", "one_outcome")


@dataclass(frozen=True)
class Findings:
    request: Request
    whole: Group
    groups: list[Group]
    checks: list[Check]
    calibration: CalibrationCurve | None
    threshold: float | None
    gaps: list[Gap]
    evaluation: Evaluation

    @cached_property
    def usefulness(self) -> Usefulness | None:
        return Usefulness.of(self.evaluation, self.whole.basis)

    def table(self) -> pd.DataFrame:
        card, parts = self.request.card, [self.whole, *self.groups]
        shared = {"site": self.whole.name, "seed": card.seed, "simulated": card.simulated}
        table = results_table(row | shared | {"n": p.basis.n} for p in parts for row in p.rows)
        if self.groups:
            names = ["", *(group.name for group in self.groups)]
            table["group"] = np.repeat(names, [len(part.rows) for part in parts])
        return table
