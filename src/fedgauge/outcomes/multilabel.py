"""Several findings, of which a case can have any. Each is judged as a binary outcome."""

from dataclasses import dataclass, replace
from typing import Self

from fedgauge.outcomes.binary import Binary
from fedgauge.outcomes.reading import ModelOutputs
from fedgauge.plans.defaults import LABEL, with_prefix
from fedgauge.plans.options import Plan


@dataclass(frozen=True)
class MultiLabel(Binary):
    """One `finding` of a model that has `n_findings`."""

    name = "multilabel"
    description = "a model of several findings"
    options = ("label_column", "positive_label", "negative_label", "classes")
    is_one_of_several = True

    finding: str = ""
    n_findings: int = 1

    @classmethod
    def of(cls, outputs: ModelOutputs, plan: Plan) -> Self | None:
        if outputs.finding is None:
            return None
        return replace(
            cls.for_score(outputs, plan),
            label_column=with_prefix(plan.label_column or outputs.label_column, outputs.finding),
            finding=outputs.finding,
            n_findings=len(outputs.findings),
        )

    @property
    def sheet_columns(self) -> list[str]:
        return [with_prefix(LABEL, self.finding)]

    def question(self, outcome_in_words: str | None) -> str:
        return f"Is {self.finding} present?"

    def task_in_words(self, score_column: str) -> str:
        return f"detect {self.finding}"
