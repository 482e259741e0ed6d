"""Drafting a plan from a table."""

from os import PathLike
from pathlib import Path

from fedgauge.api.keywords import command
from fedgauge.inputs.cases.reading import Data, read_cases
from fedgauge.plans.options import Plan
from fedgauge.store.overwriting import is_never_earlier_output, require_replaceable, write_output
from fedgauge.suggestions.draft import draft_plan


@command("plan")
def plan(data: Data, output: str | PathLike[str] | None = None, *, plan: Plan) -> str:
    """Look at a table, and draft a plan for a person to check. Each guess has a comment.

    Parameters
    ----------
    data : path, URL or pandas.DataFrame
    output : path, optional
        A YAML file to write the draft to. Only `force` replaces one, since it may be agreed.

    Returns
    -------
    str
        The draft. It names the table's columns, and holds none of their values.

    Examples
    --------
    >>> "id_column: id" in fedgauge.plan("patients.csv")
    True
    """
    if output is not None:
        require_replaceable(Path(output), is_never_earlier_output, plan.force, [data])
    table = read_cases(data, plan, []).table
    reading = {name: getattr(plan, name) for name in ("encoding", "sheet") if plan.states(name)}
    text = draft_plan(table, reading)
    if output is not None:
        write_output(Path(output), text, is_never_earlier_output, plan.force)
    return text
