"""Running the data checks on a whole site and on each group, and overruling them."""

from collections.abc import Mapping, Sequence

import numpy as np

from fedgauge.assessment.checks.check import Check, DataChecks
from fedgauge.errors import InputError, listing, suggestion
from fedgauge.inputs.tables.cells import name_key
from fedgauge.records import IntArray


def checks_by_group(
    data_checks: DataChecks, groups: Mapping[str, IntArray], accepted: Sequence[str]
) -> list[Check]:
    """The whole site's findings, and each problem that shows only within a group.

    Each of `accepted` is a check's kind, or KIND:COLUMN. Those problems become cautions.
    """
    checks = data_checks.run()
    local = [check for name, rows in groups.items() for check in _of_group(data_checks, name, rows)]
    everywhere, none = set(), np.empty(0, dtype=int)
    for check in [check for check in checks if check.severity == "problem"]:
        at = [groups[own.group] for own in local if _subject(own) == _subject(check)]
        rest = np.setdiff1d(np.concatenate([none, *groups.values()]), np.concatenate([none, *at]))
        others = _problems(data_checks.within(rest)) if at and len(rest) else [check]
        if _subject(check) not in map(_subject, others):
            checks.remove(check)  # it is those groups' alone
        else:
            everywhere.add(_subject(check))
    checks += [check for check in local if _subject(check) not in everywhere]
    return overruled(checks, accepted, data_checks.kinds)


def overruled(checks: list[Check], accepted: Sequence[str], kinds: Sequence[str]) -> list[Check]:
    for word in accepted:
        kind, _, column = (part.strip() for part in word.partition(":"))
        known = {*kinds, *(check.kind for check in checks)}
        if (kind := kind.lower()) not in known:
            raise InputError(
                f'--accept names "{kind}", which is no check.{suggestion(kind, known)} Choose from '
                f"{listing(sorted(known), 30)}, each perhaps with :COLUMN."
            )
        checks = [_overruled(check, column) if check.kind == kind else check for check in checks]
    return checks


def _subject(check: Check) -> tuple[str, ...]:
    return tuple(check.columns) or (check.kind,)


def _problems(data_checks: DataChecks) -> list[Check]:
    return [check for check in data_checks.run() if check.severity == "problem"]


def _of_group(data_checks: DataChecks, name: str, rows: IntArray) -> list[Check]:
    """A group is chosen by a column, so it is no fault that this column is odd there."""
    column, _, value = name.partition("=")
    where = f"Where {column} is {value}: "
    return [
        check.model_copy(update={"group": name, "message": where + check.message})
        for check in _problems(data_checks.within(rows))
        if name_key(column) not in map(name_key, check.columns)
    ]


def _overruled(check: Check, column: str) -> Check:
    if check.severity != "problem" or (
        column and name_key(column) not in map(name_key, check.columns)
    ):
        return check
    return check.model_copy(update={"severity": "caution", "accepted": True})
