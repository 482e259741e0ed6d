"""Gathering an early-warning score's rows, in any order, into one case for each patient."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fedgauge.errors import InputError
from fedgauge.inputs.account import Account, counted, left_out
from fedgauge.inputs.cases.cases import Cases
from fedgauge.inputs.cases.per_patient import WORDING
from fedgauge.inputs.cases.times import Clock, Times, read_score_times, read_times, refuse_cells
from fedgauge.messages import Message, Severity
from fedgauge.outcomes.reading import StayLayout
from fedgauge.plans.options import Plan
from fedgauge.records import FloatArray, IntArray
from fedgauge.stays import SAME_TIME, Stays

# These are judgements.
_MANY_REPEATS = 0.05  # the share of rows at an earlier row's time that would distort the figures
_LONG_ABSENCE = 7 * 24  # hours without a row, after which a patient has probably been away
_MUCH_ABSENT = 0.2  # of all the patient-days


def by_stay(cases: Cases, layout: StayLayout, plan: Plan) -> Cases:
    """Turn cases that are rows, with one score each, into cases that are patients.

    Each has the columns of their earliest row, with the hours until their first event in place of
    its time. Their one score is the highest, unless the plan has another rule. Rows from the event
    on are left out and counted, but every patient stays.
    """
    table, given = cases.table, cases.scores
    assert given is not None
    if cases.patient_column is None:
        raise InputError(
            f"{table.source}: an early-warning score needs each row's patient. Name the column of "
            "their ids with --id-column."
        )
    remedy = "Give each row its patient, or remove the rows that belong to nobody."
    refuse_cells(table, cases.patient_column, (cases.ids == "").to_numpy(), "is empty", remedy)

    stays, first_rows, clock, account = _gathered(cases, layout, plan)
    if clock == "numbers" and plan.time_unit is None:
        _ask_about_unit(stays, f'{table.source}: are the numbers in "{layout.score_time_column}"')

    text = (
        f"The {len(table):,} rows are of {len(first_rows):,} patients, by the column "
        f'"{cases.patient_column}". The usual time between scores is {stays.gap:.3g} h. Sample '
        "sizes and intervals count patients."
    )
    if plan.per_patient:
        text += f" The AUC is of each patient's {WORDING[plan.per_patient]} before any event."
    account += (Message("repeated", text), *_about_rows(stays, layout))
    one_score = stays.one_score(plan.per_patient or "max")
    return replace(
        cases,
        table=table.rows(first_rows).with_column(
            layout.event_time_column, stays.event_hours, account
        ),
        ids=cases.ids.iloc[first_rows],
        patients=np.arange(len(first_rows)),
        account=cases.account + account,
        scores=replace(given, values=one_score[:, None]),
        values=np.column_stack(
            [stays.lengths, stays.event_hours, stays.combined(np.add, stays.scores)]
        ),
        stays=stays,
        images=None,
        unit="patients",
    )


def _gathered(
    cases: Cases, layout: StayLayout, plan: Plan
) -> tuple[Stays, IntArray, Clock, Account]:
    """The stays, each one's earliest row, the kind of their times, and what was left out."""
    table, given = cases.table, cases.scores
    assert given is not None
    patients = np.subtract(cases.patients, cases.patients.min(), dtype=np.int32, casting="unsafe")
    role = "the event's time; name it with --event-time-column"
    events = read_times(table, layout.event_time_column, role, plan)
    events = replace(events, hours=_earliest(events.hours, patients))
    times = read_score_times(table, layout.score_time_column, given.is_scored, plan)
    doubts = list(_about_clocks(times, events, table.source))
    admitted = _earliest(times.hours, patients)
    event_hours = events.hours - np.where(
        np.isnan(admitted), events.hours - layout.window, admitted
    )
    hours, clock = times.hours - admitted[patients], times.clock
    del times  # a table may have many millions of rows

    late = np.flatnonzero(hours >= (event_hours - SAME_TIME)[patients])
    untimed = np.flatnonzero(np.isnan(hours))
    order = _in_order(patients, hours)
    sizes = np.bincount(patients)
    first_rows = order[np.cumsum(sizes) - sizes]
    is_kept = np.ones(len(hours), dtype=bool)
    for rows in (late, untimed):
        is_kept[rows] = False
        sizes -= np.bincount(patients[rows], minlength=len(sizes))
    order = order[is_kept[order]]
    hours = hours[order]
    gap = _usual_gap(hours, table.source)
    stays = Stays(
        sizes, hours, given.values[order, 0], event_hours, gap, layout.window, layout.silence
    )
    account = (
        *left_out("after_event", late, "rows", "they are at or after the event"),
        *left_out("no_time", untimed, "rows", "they have no time and no score"),
        *doubts,
    )
    return stays, first_rows, clock, account


def _usual_gap(hours: FloatArray, source: str) -> float:
    """The median step between a patient's times. From one stay to the next, `hours` fall to 0."""
    steps = np.diff(hours)
    gaps = steps[steps > SAME_TIME]
    if not len(gaps):
        raise InputError(
            f"{source}: no patient has scores at two times before their event. Check --id-column "
            "and --score-time-column, and that the event's time is empty where there was none. One "
            "score for each patient needs no --window."
        )
    return round(float(np.median(gaps, overwrite_input=True)), 9)


def _earliest(hours: FloatArray, patients: IntArray) -> FloatArray:
    """Each patient's least value, or NaN if they have none."""
    earliest = np.full(patients.max() + 1, np.nan)
    np.fmin.at(earliest, patients, hours)
    return earliest


def _in_order(patients: IntArray, hours: FloatArray) -> IntArray:
    """Sort by patient and then by time, with NaN last. One key is far quicker to sort than two."""
    room = 2**52 // (int(patients.max()) + 1)
    longest = np.fmax.reduce(hours, initial=1.0)
    if longest / room > SAME_TIME:
        return np.lexsort((hours, patients))
    keys = hours * ((room - 2) / longest)
    np.fmin(keys, room - 1, out=keys)
    keys += patients * float(room)
    return np.arange(len(keys)) if (keys[1:] >= keys[:-1]).all() else np.argsort(keys)


def _about_clocks(times: Times, events: Times, source: str) -> Iterator[Message]:
    """Refuse two columns that are on different clocks, and doubt events that have only a day."""
    known = events.hours[~np.isnan(events.hours)]
    if len(known) and times.clock != events.clock:
        raise InputError(
            f'{source}: "{times.column}" holds {times.clock}, but "{events.column}" holds '
            f"{events.clock}. Write the event's time as the scores' times are written, and leave "
            "it empty where there was no event."
        )
    if times.clock.startswith("timestamps") and len(known) > 2 and np.mean(known % 24 == 0) > 0.5:
        text = (
            f'Most times in "{events.column}" are midnight. If they give only the day, the window '
            "before each event is up to a day too early."
        )
        yield Message("events_at_midnight", text, "caution", (events.column,))


def _ask_about_unit(stays: Stays, question: str) -> None:
    """Read as hours, minutes put a window between two rows, and days put all rows in one."""
    longest = np.quantile(stays.lengths, 0.95)
    if stays.gap > stays.window or longest < stays.window:
        raise InputError(
            f"{question} hours? The usual gap between scores is {stays.gap:.3g} and few stays are "
            f"longer than {longest:.3g}, which does not suit a window of {stays.window:g} hours. "
            "Give their unit with --time-unit, such as hours, minutes or days."
        )


def _about_rows(stays: Stays, layout: StayLayout) -> Iterator[Message]:
    """Yield the signs that a table was joined wrongly, or that one id covers several stays."""
    steps = np.diff(stays.hours)
    is_repeat = (steps <= SAME_TIME) & (steps >= -SAME_TIME)
    is_repeat[stays.starts[(stays.starts > 0) & (stays.starts <= len(steps))] - 1] = False
    columns = (layout.score_time_column,)
    if repeats := int(is_repeat.sum()):
        text = (
            f"In {counted(repeats, 'rows')}, the patient has another row at the same time, and "
            "both count. Check for copies, and that each admission has an id of its own."
        )
        severity: Severity = "problem" if repeats > _MANY_REPEATS * len(steps) else "caution"
        yield Message("duplicates", text, severity, columns)
    absent = steps[steps > max(_LONG_ABSENCE, 10 * stays.gap)].sum() / stays.lengths.sum()
    if absent > _MUCH_ABSENT:
        text = (
            f"Gaps of over a week between a patient's rows make up {absent:.0%} of the "
            "patient-days, so alerts seem rarer than they are. Give each admission its own id."
        )
        yield Message("missing_dates", text, "problem", columns)
    n_events = int(np.isfinite(stays.event_hours).sum())
    unseen = n_events - np.count_nonzero(stays.count(stays.in_window))
    if 2 * unseen > n_events:
        text = (
            f"{unseen:,} of the {n_events:,} events have no row in the window before them. Check "
            f'that "{layout.event_time_column}" is on the same clock as the scores, and is empty '
            "for the patients who had no event."
        )
        yield Message("no_score", text, "problem", (layout.event_time_column,))
