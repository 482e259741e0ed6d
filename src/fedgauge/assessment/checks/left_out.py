"""A reader's account of what it left out, as data checks."""

from dataclasses import dataclass, replace
from typing import Self

from fedgauge.assessment.checks.check import Check, DataChecks, Difference, worst_first
from fedgauge.inputs.account import Account
from fedgauge.messages import Message
from fedgauge.records import IntArray

_PROBLEMS = ("empty_rows", "at_limit", "unread_files", "closed_folders", "mixed_depths", "no_score")
_NOT_FOUND = ("missing_column", "recoded", "unknown_category", "unknown_values", "text")


@dataclass
class AccountedChecks:
    """Checks with the account added, and any guessed encoding named where a name was not found."""

    checks: DataChecks
    account: Account
    encoding_hint: str

    def __post_init__(self) -> None:
        self.kinds: tuple[str, ...] = (*self.checks.kinds, *_PROBLEMS)

    def within(self, rows: IntArray) -> Self:
        return replace(self, checks=self.checks.within(rows), account=())

    def alone(self, rows: IntArray) -> Self:
        return replace(self, checks=self.checks.alone(rows), account=())

    def run(self) -> list[Check]:
        return worst_first(
            [
                check.model_copy(update={"message": check.message + self.encoding_hint})
                if check.kind in _NOT_FOUND
                else check
                for check in (*map(as_check, self.account), *self.checks.run())
            ]
        )

    def differences(self) -> list[Difference]:
        return self.checks.differences()


def as_check(entry: Message) -> Check:
    return Check(
        kind=entry.code,
        severity=entry.severity,
        message=entry.text,
        columns=list(entry.columns),
        count=entry.count,
        unit=entry.unit,
    )
