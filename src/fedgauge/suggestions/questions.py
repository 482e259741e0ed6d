"""The questions that stop a command if the data could mean something else than is declared.

Each function raises `InputError` with its question and the options that answer it, or returns.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy import special

from fedgauge.errors import InputError, PrivateInputError, listing
from fedgauge.inputs.cases.given_scores import GivenScores, read_given_scores
from fedgauge.inputs.probabilities import not_probabilities, rounding_step
from fedgauge.inputs.tables.cells import categories, cell_key, name_key, numbers
from fedgauge.inputs.tables.table import Table
from fedgauge.outcomes.base import Labels
from fedgauge.plans.defaults import PATIENT_IDS, with_prefix
from fedgauge.records import BoolArray, FloatArray, IntArray
from fedgauge.suggestions.copies import count_copies
from fedgauge.suggestions.grouping import columns_among, suspected_grouping


class PatientOptions(NamedTuple):
    """What a caller's user types to name the id column, and to say that rows are patients."""

    id_column: str
    one_row_per_patient: str


PATIENT_FLAGS = PatientOptions("--id-column", "--one-row-per-patient")

_SHORTENED = re.compile(r"\d([.,]\d+)?[eE]\+\d\d|\d{15}0+")  # as spreadsheets leave long numbers
_LARGEST_FLOAT32_ID = 2**24
_FEWEST_PATIENTS = 8
_MANY_ROWS = 0.05  # a smaller share of the rows hardly changes an interval
_TIMES_THE_USUAL = 20  # an id with so many times the rows of nine in ten ids may be a placeholder
_ROWS_LOOKED_AT = 2000
_BACKWARDS_LEAD = 0.05  # in concordance
_SURE = 4.0  # standard errors


def ask_about_patients(
    table: Table,
    outcomes: Collection[str],
    scores: Collection[str],
    others: Iterable[str],
    options: PatientOptions = PATIENT_FLAGS,
) -> None:
    """Ask whether the rows of a table without an id column are different patients.

    The parameters are those of `suspected_grouping`.
    """
    otherwise = f"If every row is a different patient, add {options.one_row_per_patient}."
    if grouping := suspected_grouping(table, outcomes, scores, others):
        ids = table.text(grouping.column)
        ids = ids[ids != ""]
        alike = f", and rows that share one are alike in {listing(grouping.alike, 40)}"
        remedy = f"If so, give it with {options.id_column}. {otherwise}"
        raise PrivateInputError(
            f'{table.source}: the column "{grouping.column}" has {ids.nunique():,} different '
            f"values in {len(ids):,} rows{alike if grouping.alike else ''}. Does it name the "
            f"patient? {remedy}",
            f'its column "{grouping.column}" may name the patient. {remedy}',
        )
    if copies := count_copies(table.cells, columns_among(table, scores)):
        remedy = (
            f"If they are the same patients, remove the copies, or add a column of ids and give it "
            f"with {options.id_column}. {otherwise}"
        )
        raise PrivateInputError(
            f"{table.source}: {copies:,} of {len(table):,} rows are exact copies of another, in "
            f"{listing([name for name, cells in table.cells.items() if not cells.is_unique], 40)}. "
            f"{remedy}",
            f"many of its rows are exact copies of another. {remedy}",
        )


def ask_about_ids(
    table: Table, column: str, is_declared: bool, options: PatientOptions = PATIENT_FLAGS
) -> None:
    """Ask about an id column whose values repeat, if the rows may not be of one patient."""
    if question := _doubt_about_repeats(table, column, is_declared, options):
        raise question
    if is_declared:
        return
    ids = table.text(column)
    for other in filter(None, map(table.find, PATIENT_IDS)):
        theirs = table.text(other)
        if (theirs != "").any() and not np.array_equal(_groups(ids), _groups(theirs)):
            raise InputError(
                f'{table.source}: "{column}" and "{other}" could each name the patient, and they '
                f"group the rows differently. Give the right one with {options.id_column}."
            )


def ask_about_empty_ids(table: Table, column: str) -> None:
    """Ask about the rows without an id, if no id repeats, and so each would count as a patient."""
    ids = table.text(column)
    n_empty = int((ids == "").sum())
    if n_empty > _MANY_ROWS * len(ids) and not _groups(ids).any():
        raise InputError(
            f'{table.source}: the id column "{column}" is empty in {n_empty:,} of {len(ids):,} '
            "rows. Whose are they? If an id stands only on its patient's first row, as with merged "
            "cells, fill it in on every row. If every row is a different patient, add "
            f"{PATIENT_FLAGS.one_row_per_patient}."
        )


def ask_about_repeats(table: Table, names: Iterable[str]) -> None:
    """Ask about the id columns among `names` that repeat, though every row is said to be a patient.

    Repeats that are themselves in doubt, as those of rounded ids are, contradict nothing.
    """
    for column in columns_among(table, names):
        repeats = int(_groups(table.text(column)).sum())
        if repeats and not _doubt_about_repeats(table, column, False, PATIENT_FLAGS):
            raise InputError(
                f"{table.source}: {PATIENT_FLAGS.one_row_per_patient} contradicts the ids in "
                f'"{column}", which repeat in {repeats:,} of {len(table):,} rows. Leave that '
                "option out, of the plan too. If the column does not name the patient, rename it."
            )


def _doubt_about_repeats(
    table: Table, column: str, is_declared: bool, options: PatientOptions
) -> InputError | None:
    """The question to ask if the rows that share an id may be of different patients."""
    ids = table.text(column)
    repeated = ids[_groups(ids)]
    if repeated.empty:
        return None
    where = f'{table.source}: the id column "{column}"'
    otherwise = (
        f"If every row is a different patient, give {options.one_row_per_patient} in place of "
        f"{options.id_column}."
    )
    if all(map(_SHORTENED.fullmatch, repeated.iloc[:20])) or _are_float32(table.codes(column)):
        return PrivateInputError(
            f'{where} has values such as "{repeated.iloc[0]}", which seem to be rounded, so that '
            f"different patients share one. Export the ids as text. {otherwise}",
            f'its ids in "{column}" seem to have been rounded. Export them as text',
        )
    counts = ids[ids != ""].value_counts()
    if not is_declared and len(counts) < _FEWEST_PATIENTS:
        return InputError(
            f"{where} has only {len(counts)} different values. Give the column of the patients' "
            f"ids with {options.id_column}. {otherwise}"
        )
    most = counts.iloc[0]
    if most > _MANY_ROWS * len(ids) and most >= _TIMES_THE_USUAL * counts.quantile(0.9):
        shapes = counts.index.str.replace(r"\d", "0", regex=True)
        is_unlike_an_id = shapes[0] not in shapes[1:]
        if is_unlike_an_id or not is_declared:
            confirm = "" if is_unlike_an_id else f" If they are, give it with {options.id_column}."
            return PrivateInputError(
                f'{where} holds "{counts.index[0]}" in {most:,} of {len(ids):,} rows. Are those '
                f"one patient's?{confirm} If it stands for an unknown id, empty those cells. "
                f"{otherwise}",
                f'one value in "{column}" seems to stand for an unknown id. Empty those cells',
            )
    return None


def _groups(ids: pd.Series) -> np.ndarray:
    return np.asarray(ids.duplicated() & (ids != ""))


def _are_float32(cells: pd.Series) -> bool:
    """Whether large ids all fit 32 bits of floating point, which would have merged neighbours."""
    values = numbers(pd.Series(cells.unique()[:_ROWS_LOOKED_AT]))[0]
    large = values[values > 4 * _LARGEST_FLOAT32_ID].tolist()
    # Such a number is written either in full, or with the fewest digits that identify it.
    exact = [value in (float(np.float32(value)), float(str(np.float32(value)))) for value in large]
    return len(large) >= 10 and all(exact)


def ask_about_score_columns(
    table: Table, prefix: str, names: list[str], label: str, scale: str | None
) -> None:
    """Ask if one of the columns PREFIX_NAME may not be the score of a class or a finding."""
    some = table.rows(np.arange(0, len(table), len(table) // _ROWS_LOOKED_AT + 1))
    columns = [with_prefix(prefix, name) for name in names]
    values = read_given_scores(some, columns, scale)[0].values
    for place, why in _odd_columns(table, names, values, label):
        rest = ",".join(name for name in names if name != names[place])
        raise InputError(
            f'{table.source}: is the column "{columns[place]}" the score of a class or a finding? '
            f'It {why}. List the model\'s own with --classes, as in --classes "{rest}", with '
            f'"{names[place]}" too if it is one.'
        )


def ask_about_percentages(table: Table, columns: list[str]) -> None:
    """Ask whether the classes' scores in these `columns` are percentages, and so no logits."""
    some = table.rows(np.arange(0, len(table), len(table) // _ROWS_LOOKED_AT + 1))
    given = read_given_scores(some, columns, None)[0]
    rows = given.values[given.is_scored]
    # Some classes may have been left out, so a row need not reach 100.
    fits = (rows >= 0).all(axis=1) & (rows.sum(axis=1) > 50)
    if fits.sum() > len(rows) / 2:
        raise InputError(
            f"{table.source}: the columns {listing(columns, 4)} mostly sum to "
            f"{np.median(rows.sum(axis=1)):.0f}. If they are percentages, add --score-scale "
            "percent. If they are logits, add --score-scale points."
        )


def _odd_columns(
    table: Table, names: list[str], values: FloatArray, label: str
) -> Iterable[tuple[int, str]]:
    """Yield the position of each column that is unlike the others, and how."""
    is_number = np.isfinite(values)
    frame = pd.DataFrame(values)
    labelled = set(categories(table.column(label))[1]) if table.find(label) else set()
    absent = np.array([cell_key(name) not in labelled for name in names])
    is_flat = (frame.nunique() <= 1).to_numpy()
    if not is_flat.all():
        for place in np.flatnonzero(is_flat & absent).tolist():
            yield place, "holds no numbers that vary"
    has_labels = [bool(table.find(with_prefix(label, name))) for name in names]
    if any(has_labels):
        for place in np.flatnonzero(~np.array(has_labels)).tolist():
            yield place, f'has no column of outcomes "{with_prefix(label, names[place])}"'
        return
    complete = values[is_number.all(axis=1)]
    if not len(complete) or _sum_to_one(complete):
        return
    for place in range(len(names)):
        if len(names) > 2 and _sum_to_one(np.delete(complete, place, axis=1)):
            yield place, "is not among the probabilities that sum to 1"
    if not absent.all() and len(labelled) > 1:
        for place in np.flatnonzero(absent).tolist():
            yield place, f'is named after no value of "{label}"'
    elif all(map(str.isdigit, labelled)) and 1 < len(labelled) < len(names):
        yield len(names) - 1, f'makes {len(names)} classes, and "{label}" has {len(labelled)}'


def _sum_to_one(rows: FloatArray) -> bool:
    return bool(not_probabilities(rows, rounding_step(rows[None])).mean() < 0.5)


def ask_about_numbered_labels(
    table: Table,
    column: str,
    class_names: Sequence[str],
    is_declared: bool,
    labels: Labels,
    scores: GivenScores | None,
) -> None:
    """Ask which class each number stands for, if the usual numberings or the `scores` disagree.

    `labels` are the numbers as they were read. If the order of the classes `is_declared`, only its
    start is in doubt.
    """
    if len(class_names) < 3 or any(map(str.isdigit, class_names)):
        return
    known = {cell_key(name) or name for name in class_names}
    used = {key for key in categories(table.column(column, known=known))[1] if key.isdigit()}
    may_start_at_one = "0" not in used
    if not used or (is_declared and not may_start_at_one):
        return
    by_name = [sorted(class_names), sorted(class_names, key=str.casefold)]
    is_one_order = all(order == list(class_names) for order in by_name)
    why = "and the classes have names"
    example = f'"{",".join(by_name[0])}"'
    if scores and _is_below_chance(labels, scores):
        why = "and as they are read, the scores of a class are clearly worse than chance"
        example = "A,B,C" if is_one_order else example
    elif is_declared or (is_one_order and not may_start_at_one):
        return
    remedy = f", or list the classes from number 0 on, as in --classes {example}."
    if may_start_at_one:
        remedy = (
            ". No label is 0, and --classes lists the classes from number 0 on. So if the numbers "
            "start at 1, subtract 1 from them before you give it."
        )
    raise InputError(
        f'{table.source}: the labels in "{column}" are numbers, {why}. Which class does each '
        f"number stand for? Write the names in that column{remedy}"
    )


def _is_below_chance(labels: Labels, scores: GivenScores) -> bool:
    """Whether some class's cases have clearly lower scores for it than the other cases have."""
    rows = labels.known & scores.is_scored
    values = scores.values[rows]
    if not scores.are_probabilities:
        values = special.softmax(values, axis=1)
    n = len(values)
    for place in np.unique(labels.classes[rows]):
        is_in_class = labels.classes[rows] == place
        size = int(is_in_class.sum())
        excess = scipy.stats.rankdata(values[:, place])[is_in_class].sum() - size * (n + 1) / 2
        if excess < -_SURE * np.sqrt(size * (n - size) * (n + 1) / 12):  # Mann-Whitney
            return True
    return False


def ask_about_events(
    table: Table, column: str, times: FloatArray, events: IntArray, scores: FloatArray
) -> None:
    """Ask whether a 1 in the `column` of `events` means that the patient was censored.

    `times` are those of the whole follow-up, since few patients may be censored before the horizon.
    """
    rows = np.flatnonzero((events >= 0) & np.isfinite(times) & np.isfinite(scores))
    rows = rows[:: len(rows) // _ROWS_LOOKED_AT + 1]
    times = times[rows]
    is_event = events[rows] == 1
    is_censored = ~is_event & (times < times.max(initial=0))
    with_events, _ = _concordance(times, scores[rows], is_event)
    with_censoring, error = _concordance(times, scores[rows], is_censored)
    why = "the score predicts its 0s better than its 1s"
    if "cens" in name_key(column):
        why = "its name speaks of censoring"
    elif with_censoring < max(with_events + _BACKWARDS_LEAD, _SURE * error):
        return
    raise InputError(
        f'{table.source}: does the column "{column}" run backwards? It is read as 1 for the event, '
        f"but {why}. Add --positive-label 0 if 0 means the event, or --positive-label 1 if 1 does."
    )


def _concordance(times: FloatArray, scores: FloatArray, ends: BoolArray) -> tuple[float, float]:
    """How far from chance the scores are in telling whose follow-up `ends` first, and its error."""
    is_later = times[ends, None] < times
    ranks = (np.sign(scores[ends, None] - scores) * is_later).sum(axis=1) / 2
    has_later = is_later.any(axis=1)
    if not has_later.any():
        return 0.0, np.inf
    leads = ranks[has_later] / is_later.sum(axis=1)[has_later]
    return abs(float(leads.mean())), float(np.sqrt(1 / 12 / len(leads)))
