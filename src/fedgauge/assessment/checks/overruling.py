"""Letting a user overrule a data check, with ``--accept``."""

from collections.abc import Sequence
from dataclasses import replace

from fedgauge.assessment.checks.codes import MEANINGS
from fedgauge.errors import InputError, listing, suggestion
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.tables.cells import name_key
from fedgauge.messages import Message


def overruled(checks: Sequence[Message], accept: Sequence[str]) -> list[Message]:
    """Turn the problems that the user accepts into cautions, which the report records.

    Parameters
    ----------
    accept : sequence of str
        Each is a check's code, or CODE:COLUMN.
    """
    result = list(checks)
    known = {*MEANINGS, *(check.code for check in checks)}
    for word in accept:
        code, _, column = (part.strip() for part in word.partition(":"))
        code = code.lower()
        if code not in known:
            raise InputError(
                f'--accept names "{code}", which is no check.{suggestion(code, known)} Choose from '
                f"{listing(sorted(known), 40)}, each perhaps with :COLUMN."
            )
        result = [
            replace(check, severity="caution", accepted=True)
            if _is_named(check, code, column)
            else check
            for check in result
        ]
    return result


def require_accepted_columns(accept: Sequence[str], cases: Cases) -> None:
    """Refuse a CODE:COLUMN whose column neither the table nor the model has."""
    if cases.images is not None:  # their checks name traits, which are no columns
        return
    known = list(cases.table.cells.columns)
    if cases.schema is not None:
        known += [column.name for column in cases.schema.columns]
    for word in accept:
        column = word.partition(":")[2].strip()
        if column and name_key(column) not in map(name_key, known):
            raise InputError(
                f'--accept names the column "{column}", which neither {cases.name} nor the model '
                f"has.{suggestion(column, known)} Correct it, or leave it out."
            )


def _is_named(check: Message, code: str, column: str) -> bool:
    same_column = not column or name_key(column) in map(name_key, check.columns)
    return check.is_problem and check.code == code and same_column
