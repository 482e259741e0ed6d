"""Finding the columns of an export that would tell a clinician the score or the outcome."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from fedgauge.assessment.audit.matching import DRAW
from fedgauge.assessment.cohorts import target_of
from fedgauge.assessment.part import usable
from fedgauge.assessment.task import Task
from fedgauge.errors import InputError
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.tables.cells import MOST_GRADES, categories, name_key, numbers
from fedgauge.inputs.tables.leakage import evidence_of_leakage, measure_leakage
from fedgauge.inputs.tables.table import Table
from fedgauge.patients import Patients
from fedgauge.plans.defaults import FILE, PATH
from fedgauge.records import FloatArray, IntArray
from fedgauge.scores import RiskScores
from fedgauge.suggestions.draft import OUTCOME_WORDS

# These are judgements. A rounded, rescaled or banded score has a concordance of 1 with the score,
# and a column that sets fewer rows apart than this may have it by chance.
_CONCORDANCE_OF_A_COPY = 0.95
_FEWEST_SET_APART = 5
_ROWS_LOOKED_AT = 2000
_OUTCOME_WORDS = (*OUTCOME_WORDS, "deceas", "surviv", "alive", "expire", "dod")


def giveaways(tasks: Sequence[Task], names: Sequence[str]) -> dict[str, str]:
    """Of the columns with these `names`, those that a blind clinician may not see, and why."""
    reasons = _by_role(tasks)
    for task in tasks:
        for find in (_of_score, _of_outcome):
            reasons |= find(task, [name for name in names if name not in reasons])
    return {name: reasons[name] for name in names if name in reasons}


def _by_role(tasks: Sequence[Task]) -> dict[str, str]:
    cases = tasks[0].cases
    roles = {DRAW: "is from an audit sheet"}
    if cases.images is not None:
        roles |= dict.fromkeys([FILE, PATH, "folder"], "may name an image's class")
    for task in tasks:
        outcomes = [*task.outcome.export_columns, *task.outcome.sheet_columns]
        roles |= dict.fromkeys(outcomes, "is the outcome")
        if task.cases.scores:
            roles |= dict.fromkeys(task.cases.scores.columns, "is the score")
        if isinstance(task.summary, RiskSummary) and task.summary.score_column:
            roles[task.summary.score_column] = "is the score"  # which --score-column may replace
    return {found: why for name, why in roles.items() if (found := cases.table.find(name))}


def _of_score(task: Task, names: Sequence[str]) -> dict[str, str]:
    n_rows = len(task.cases)
    rows = np.sort(_some(usable(task.checks, np.arange(n_rows), n_rows)[0]))
    table, scores = task.cases.table.rows(rows), task.scores.cases(rows)
    if isinstance(scores, RiskScores):
        found, values = [], scores.raw[:, None]
        if task.outputs.has_threshold:
            found = list(_settling(table, names, scores.flagged.astype(int)))
    else:
        index = target_of(task, rows).main_index
        found = list(_settling(table, names, scores.preds[index]))
        values = scores.probabilities(index)
    found += [name for name in names if _follows(table.column(name), values)]
    return dict.fromkeys(found, "gives the model's answer away")


def _of_outcome(task: Task, names: Sequence[str]) -> dict[str, str]:
    """If no column is known to hold the outcome, only a name can suggest that one does."""
    with suppress(InputError):  # an audit does not need the export's outcomes to be readable
        labels = task.with_export_labels().labels
        if labels.known.any():
            found = _settling(task.cases.table, names, labels.classes)
            return dict.fromkeys(found, "gives the outcome away")
    named = [name for name in names if any(word in name_key(name) for word in _OUTCOME_WORDS)]
    return dict.fromkeys(named, "is named like an outcome")


def _some(rows: IntArray) -> IntArray:
    return np.random.default_rng(0).permutation(rows)[:_ROWS_LOOKED_AT]


def _as_numbers(cells: pd.Series) -> FloatArray:
    """A number may stand between words, as in "Risk 12%"."""
    text = cells.astype("str").str.replace(r"^[^\d.<>+-]+|\D+$", "", regex=True)
    return numbers(text.where(text != "", cells.astype("str")), measured=True)[0]


def _follows(cells: pd.Series, scores: FloatArray) -> bool:
    """Whether a column's numbers, its categories or its being filled in order a score."""
    codes = categories(cells)[0]
    values = _as_numbers(cells)
    is_number = ~np.isnan(values)
    for score in scores.T:
        ranks = pd.Series(score).rank()
        groupings = [codes >= 0, *([codes] if codes.max() < MOST_GRADES else [])]
        orders = [(ranks.groupby(groups).transform("mean"), ranks) for groups in groupings]
        orders.append((pd.Series(values[is_number]), ranks[is_number].rank()))
        if any(_concordance(*pair) >= _CONCORDANCE_OF_A_COPY for pair in orders):
            return True
    return False


def _concordance(values: pd.Series, score_ranks: pd.Series) -> float:
    """The covariance of the ranks, as a share of the greatest that the ties in `values` allow."""
    if values.empty or len(values) - values.value_counts().max() < _FEWEST_SET_APART:
        return 0.0
    ranks = values.rank().to_numpy() - (len(values) + 1) / 2
    return float(abs(ranks @ score_ranks.to_numpy()) / (ranks @ ranks))


def _settling(table: Table, names: Sequence[str], classes: IntArray) -> Iterator[str]:
    """The columns that tell whether a row is of some class. A class of -1 is unknown."""
    present = np.unique(classes[classes >= 0])
    for number in present[1:] if len(present) <= 2 else present:
        sides = [classes == number, (classes != number) & (classes >= 0)]
        rows = np.concatenate([_some(np.flatnonzero(side)) for side in sides])
        some, labels = table.rows(rows), (classes[rows] == number).astype(np.int64)
        for name in names:
            cells = some.column(name)
            values = _as_numbers(cells)
            measured = (
                measure_leakage(values, codes, labels, Patients(len(rows)), min_cell=1)
                for codes in _groupings(cells, values)
            )
            if any(each and (each.auc == 1 or evidence_of_leakage([each])) for each in measured):
                yield name


def _groupings(cells: pd.Series, values: FloatArray) -> Iterator[IntArray]:
    """Many numbers are cut into tenths. Text is categories, even with digits in it, like "R99"."""
    codes = categories(cells)[0]
    has_many_numbers = codes.max() >= MOST_GRADES and not np.isnan(values).all()
    if has_many_numbers:
        yield np.minimum(codes, 0)
    if not has_many_numbers or np.isnan(numbers(cells, measured=True)[0]).all():
        yield codes
