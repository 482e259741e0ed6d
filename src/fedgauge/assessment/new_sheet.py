"""Drawing an audit sheet for some tasks, or extending one."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fedgauge.assessment.audit import weights as design_weights
from fedgauge.assessment.audit.draw import Draw
from fedgauge.assessment.audit.drawn_for import DRAWN_FOR, criteria_of
from fedgauge.assessment.audit.export_marks import export_marks
from fedgauge.assessment.audit.matching import DRAW, ROW_CHECK, SheetLines, drawn_lines, read_sheet
from fedgauge.assessment.audit.row_checks import row_checks
from fedgauge.assessment.audit.sheet_file import SheetFile
from fedgauge.assessment.cohorts import target_of
from fedgauge.assessment.part import usable
from fedgauge.assessment.task import Task
from fedgauge.errors import InputError
from fedgauge.inputs.cases.cases import ROW, Cases
from fedgauge.inputs.cases.reading import Data
from fedgauge.inputs.tables.cells import name_key
from fedgauge.plans.defaults import PATH, PATIENT_IDS
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import RiskScores
from fedgauge.store.draw_codes import FIELDS, write_codes

logger = logging.getLogger(__name__)

DEFAULT_SIZE = 100

# A sheet can be extended if the draw's weights have changed by less than this share, as they do
# when an export has grown a little.
_SAME_DESIGN = 0.25


def draw_sheet(
    tasks: Sequence[Task], periods: Mapping[str, IntArray], keep: Data | None
) -> SheetFile:
    """List the plan's number of patients, below the lines of any sheet to `keep`.

    Parameters
    ----------
    tasks : sequence of Task
        The models or findings. One draw serves them all.
    periods : mapping
        The rows of each period that has a draw of its own, by its name. It is empty if the whole
        export has one draw.
    """
    cases = tasks[0].cases
    plan = tasks[0].plan
    n = plan.n or DEFAULT_SIZE
    sheet = None
    line_of_case = np.full(len(cases), -1)
    earlier = pd.DataFrame(columns=FIELDS, dtype=float)
    if keep is not None:
        sheet = SheetFile.read(keep, cases.id_name, plan.encoding)
        table, cases = read_sheet(sheet.lines, cases, plan)
        every_line = np.ones(len(table), dtype=bool)
        lines = SheetLines.of(table, cases, must_match=every_line & bool(table.find(ROW_CHECK)))
        earlier = drawn_lines(table, cases, lines, list(periods.values()))
        line_of_case = np.append(table.cells.index - 1, -1)[lines.line_of_case(every_line)]
    _require_drawable(tasks, cases)
    if not periods and n > cases.ids.nunique():
        logger.warning("There are only %d cases, so all are listed.", cases.ids.nunique())

    parts = periods or {"": np.arange(len(cases))}
    drawn = pd.concat(
        [_drawn(tasks, cases, name, rows, n, earlier) for name, rows in parts.items()]
    )
    if drawn.empty and sheet is None:
        raise InputError(f"{cases.table.source}: no row has a score, so none can be drawn.")
    rows = drawn.index.to_numpy(dtype=int)
    ids = cases.ids.iloc[rows].astype("str")
    codes = pd.Series(write_codes(drawn, ids, export_marks(cases, rows)), drawn.index)
    is_new = line_of_case[codes.index] < 0
    new_lines = _new_lines(tasks, cases, codes[is_new])
    if sheet is None:
        return SheetFile(new_lines)
    recoded = dict(zip(line_of_case[codes.index[~is_new]], codes[~is_new], strict=True))
    return sheet.with_cells(DRAW, recoded).extended(new_lines)


def _drawn(
    tasks: Sequence[Task], cases: Cases, name: str, rows: IntArray, n: int, earlier: pd.DataFrame
) -> pd.DataFrame:
    """One draw's lines, in order. It goes far enough to take in those that were drawn `earlier`."""
    rows = np.unique(np.concatenate([usable(task.checks, rows, len(cases))[0] for task in tasks]))
    before = earlier[earlier.index.isin(rows)]
    is_uniform = tasks[0].plan.uniform or (len(before) > 0 and bool((before.weight == 1).all()))
    weights = None if is_uniform else _weights(tasks, rows)
    lines = Draw.of(cases.ids.iloc[rows], weights).lines(rows, name)
    now = lines.loc[before.index]
    if np.mean(np.log(now.weight / before.weight) ** 2) >= _SAME_DESIGN**2:
        if name and before.place.nunique() >= n:
            return before  # a period that was drawn in full stays as it is
        raise InputError(
            "The earlier sheet was drawn for other scores, minimums or another threshold, so it "
            "cannot be extended. Give the same --minimum and --threshold as then."
        )
    return lines[lines.place <= max([n, *now.place])].sort_values("place", kind="stable")


def _require_drawable(tasks: Sequence[Task], cases: Cases) -> None:
    empty = np.flatnonzero(cases.ids == "")
    if len(empty):
        raise InputError(
            f'{cases.name}: column "{cases.id_name}" is empty in {len(empty)} rows '
            f"({cases.table.where(int(empty[0]))}), so labels cannot be matched to them. Give "
            "every row its patient's id."
        )
    taken = [DRAW, DRAWN_FOR, ROW_CHECK]
    taken += [name for task in tasks for name in task.outcome.sheet_columns]
    if not cases.ids.is_unique:
        taken.append(ROW)
    if name_key(cases.id_name) in map(name_key, taken):
        raise InputError(
            f'{cases.name}: the id column is called "{cases.id_name}", and a sheet needs that name '
            "for a column of its own. Rename it."
        )


def _weights(tasks: Sequence[Task], rows: IntArray) -> FloatArray | None:
    designs = []
    for task in tasks:
        scored = usable(task.checks, rows, len(task.cases))[0]
        if (weights := _weights_for(task, scored)) is not None:
            designs.append(np.ones(len(rows)))
            designs[-1][np.searchsorted(rows, scored)] = weights
    if len(designs) > 1:
        return design_weights.combined(designs, len(rows))
    return designs[0] if designs else None


def _weights_for(task: Task, rows: IntArray) -> FloatArray | None:
    """The weight of each of these usable rows for one task, or None if all are equal."""
    metrics = [wanted.metric for wanted in task.minimums.values()]
    if not (len(rows) and design_weights.helps(metrics)):
        return None
    target = target_of(task, rows)
    scores = target.scores
    if isinstance(scores, RiskScores):
        chance = scores.calibrated_risk
    elif scores.has_logits:
        chance = scores.probabilities(target.main_index)[:, 1]
    else:
        return None
    decisions = target.outcome.decisions(scores, target.main_index)
    weights = design_weights.design_weights(decisions, chance, metrics)
    patients = task.cases.patients_among(rows)
    if task.plan.per_patient and patients.numbers is not None:
        return weights[patients.numbers]
    return weights


def _new_lines(tasks: Sequence[Task], cases: Cases, codes: pd.Series) -> pd.DataFrame:
    """The model's predictions are left off, so that they sway nobody.

    If the ids do not identify the rows, each line also has the row's number, and a code that shows
    whether the row has changed. A user who named no id column gets the row's number in any case.
    """
    rows = codes.index.to_numpy(dtype=int)
    columns: dict[str, object] = {cases.id_name: cases.ids.iloc[rows].to_numpy()}
    checks = row_checks(cases, rows)
    has_default_id = name_key(cases.id_name) in PATIENT_IDS and not tasks[0].plan.id_column
    if checks is not None or has_default_id:
        columns.setdefault(ROW, rows + 1)
    if cases.table.find(PATH):
        columns.setdefault(PATH, cases.table.text(PATH).iloc[rows].to_numpy())
    for task in tasks:
        columns |= dict.fromkeys(task.outcome.sheet_columns, "")
    if checks is not None:
        columns[ROW_CHECK] = checks
    if criteria := criteria_of(tasks[0].plan):
        columns[DRAWN_FOR] = criteria
    return pd.DataFrame(columns | {DRAW: codes.to_numpy()})
