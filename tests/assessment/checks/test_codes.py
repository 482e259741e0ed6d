"""The checks' codes have one list, which `--accept` and the manual follow."""

import ast
import re
from pathlib import Path

import pytest

import fedgauge
from fedgauge.assessment.checks import images
from fedgauge.assessment.checks.codes import CODES, MEANINGS
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.messages import Message

SOURCE = Path(fedgauge.__file__).parent
MANUAL = Path(__file__).parents[3] / "docs/api.md"

# The functions that make a message from a code, and the place of the argument for its severity.
MAKERS = {
    "Message": 2,
    "about_column": 3,
    "_naming": 3,
    "_found": 2,
    "left_out": 4,
    "reinterpreted": 4,
}


def name_of(call):
    return ast.unparse(call.func).removeprefix("self.")


def may_be_a_problem(call, function):
    given = [word.value for word in call.keywords if word.arg in ("severity", "broken")]
    for severity in given or call.args[MAKERS[name_of(call)] :][:1]:
        if isinstance(severity, ast.Name) and severity.id == "severity":
            return "'problem'" in ast.unparse(function)
        written = ast.unparse(severity)
        return "'problem'" in written or not re.search("'caution'|'note'|^False$", written)
    return False


def problem_codes(source):
    functions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    return {
        call.args[0].value
        for function in functions
        for call in ast.walk(function)
        if isinstance(call, ast.Call) and name_of(call) in MAKERS
        if call.args and isinstance(call.args[0], ast.Constant) and may_be_a_problem(call, function)
    }


def test_every_code_that_can_be_a_problem_is_listed():
    found = set().union(*(problem_codes(file.read_text()) for file in SOURCE.rglob("*.py")))
    assert {"emptied", "volume", "closed_folders", "at_limit", "unreadable"} <= found
    # The monitor makes a problem of whichever kind of unusable date is the commonest.
    dates = re.findall(r'"(\w+_dates)"', (SOURCE / "inputs/tables/dates.py").read_text())
    assert found | set(dates) | set(images._DESCRIPTIONS) == set(CODES)


def test_the_manual_gives_every_code_with_its_meaning():
    rows = MANUAL.read_text().splitlines()
    assert [code for code, text in MEANINGS.items() if f"| `{code}` | {text} |" not in rows] == []


@pytest.mark.parametrize("code", MEANINGS)
def test_a_code_can_be_accepted_whether_or_not_it_was_found(code):
    assert overruled([], [code]) == []
    (found,) = overruled([Message(code, "", "problem")], [code])
    assert found.accepted and not found.is_problem
