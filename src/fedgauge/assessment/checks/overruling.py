"""Letting a user overrule a data check, with ``--accept``."""

from collections.abc import Sequence
from dataclasses import replace

from fedgauge.assessment.checks.codes import MEANINGS
from fedgauge.errors import InputError, listing, suggestion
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


def _is_named(check: Message, code: str, column: str) -> bool:
    same_column = not column or name_key(column) in map(name_key, check.columns)
    return check.is_problem and check.code == code and same_column
