"""Every option of the commands that read cases, with its type, default and help."""

from dataclasses import dataclass, field, fields
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

from fedgauge.plans import kinds
from fedgauge.plans.defaults import HOURS_IN
from fedgauge.plans.kinds import NAMES, SWITCH, TEXT, TEXTS, Kind

T = TypeVar("T")

_REPORTING = {"assess", "validate", "monitor"}
_JUDGING = _REPORTING | {"summarise"}
_DRAWING = {"sample", "label"}
_WITH_LABELS = _JUDGING | {"release", "recalibrate"}
_WITH_PATIENTS = _WITH_LABELS | _DRAWING
_WITH_TABLE = _WITH_PATIENTS | {"predict"}
_WITH_CRITERIA = _JUDGING | _DRAWING | {"release", "estimate"}
_WITH_SHEET = _JUDGING | {"recalibrate", "estimate"}


@dataclass(frozen=True)
class Option:
    """The declaration of one field of `Plan`.

    Attributes
    ----------
    commands : set of str
        Those that take it.
    needs : tuple of str
        Options of which one must be given too, since this one has no effect by itself.
    excludes : tuple of str
        Options that contradict it.
    is_permission : bool
        Whether only the person who runs the command may give it. A plan file can come from anyone.
    is_shown : bool
        Whether a report lists it in the plan that was followed.
    """

    commands: set[str]
    kind: Kind
    metavar: str
    help: str
    default: Any = None
    needs: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    is_permission: bool = False
    is_shown: bool = True


def option(default: T, commands: set[str], kind: Kind, metavar: str, help: str, **more: Any) -> T:
    """Declare a field of `Plan`. `more` holds any other attributes of its `Option`."""
    declared = Option(commands, kind, metavar, help, default, **more)
    return field(default=default, metadata={"option": declared})


@dataclass(frozen=True)
class Plan:
    """The options of one command. To add an option, declare it here and read it where it acts."""

    # Where the rows are
    encoding: str | None = option(
        None, _WITH_TABLE | {"plan"}, TEXT, "NAME", "The table's encoding, such as cp1250."
    )
    sheet: str | None = option(
        None, _WITH_TABLE | {"plan"}, TEXT, "NAME", "The sheet to read of a workbook."
    )
    query: str | None = option(
        None,
        _WITH_TABLE | {"plan"},
        TEXT,
        "SQL",
        "Select the rows from a database. The data are then an SQLAlchemy URL.",
        is_shown=False,  # it may name patients
    )

    # The patients
    id_column: str | None = option(
        None,
        _WITH_TABLE,
        TEXT,
        "NAME",
        "The column that names the patient. It may repeat. By default the release's, or else "
        "patient_id, patient or mrn.",
    )
    one_row_per_patient: bool = option(
        False,
        _WITH_PATIENTS,
        SWITCH,
        "",
        "Every row is a different patient.",
        excludes=("per_patient",),
    )
    per_patient: str | None = option(
        None,
        _WITH_PATIENTS,
        kinds.choice("first", "last", "max", "mean"),
        "RULE",
        "Judge one score for each patient: their first or last, by the score's time or else in the "
        "order of the rows, their max, or their mean. A patient has the outcome if any row has.",
    )
    score_time_column: str | None = option(
        None,
        _WITH_PATIENTS,
        TEXT,
        "NAME",
        "When each score was given: a timestamp, or a number of hours. With a window, by default "
        "score_time.",
    )
    site: str | None = option(
        None,
        _WITH_TABLE - {"release"} | {"estimate"},
        TEXT,
        "NAME",
        "The site's name, for the report. What a release learnt from its labels is left out.",
    )
    site_column: str | None = option(
        None,
        {"release", "validate", "assess"},
        TEXT,
        "NAME",
        "Each patient's hospital. Each is then measured by itself, to learn how results vary.",
    )
    group_by: tuple[str, ...] = option(
        (),
        _JUDGING | {"label"},
        TEXTS,
        "COLUMN",
        "Check and assess each group of this column too. Write bands of a number as age:50,65.",
    )

    # The model
    score_column: tuple[str, ...] = option(
        (),
        _WITH_TABLE,
        TEXTS,
        "NAME",
        "The model's score, or the prefix of its scores. By default the release's, or else score. "
        "Without a release, give several to compare models.",
    )
    score_scale: str | None = option(
        None,
        _WITH_TABLE,
        kinds.choice("probability", "percent", "points"),
        "SCALE",
        "What the score is: a probability, a percent, or points. By default the release's, or else "
        "a probability if it lies between 0 and 1.",
    )
    classes: tuple[str, ...] = option(
        (),
        _WITH_PATIENTS,
        NAMES,
        "A,B,C",
        "The model's classes or findings, in the order in which labels number them from 0.",
    )
    positive_class: str | None = option(
        None,
        _WITH_TABLE - {"recalibrate"} | {"estimate"},
        TEXT,
        "NAME",
        "Of two classes, the disease. By default the release's.",
    )
    network: str | None = option(
        None,
        _WITH_TABLE - {"validate", "release", "recalibrate"},
        TEXT,
        "MODULE:FUNCTION",
        "Allow the release's own network to be imported.",
        is_permission=True,
        is_shown=False,
    )

    # The outcome
    label_column: str | None = option(
        None,
        _WITH_PATIENTS,
        TEXT,
        "NAME",
        "The column of outcomes, or their prefix. By default the release's, or else label.",
    )
    positive_label: tuple[str, ...] = option(
        (),
        _WITH_LABELS | {"label"},
        TEXTS,
        "VALUE",
        "A value that means that the outcome occurred. By default 1, yes or true.",
    )
    negative_label: tuple[str, ...] = option(
        (),
        _WITH_LABELS | {"label"},
        TEXTS,
        "VALUE",
        "A value that means that it did not. With both options, any other value is unknown, except "
        "with a horizon.",
    )
    horizon: float | None = option(
        None,
        _WITH_PATIENTS,
        kinds.number("a time in the unit of the data, like 5"),
        "T",
        "For a time-to-event outcome, the time by which the score predicts the event.",
    )
    time_unit: str | None = option(
        None,
        _WITH_PATIENTS,
        kinds.choice(*HOURS_IN),
        "UNIT",
        "The unit of the horizon, and of times that are numbers, such as years or days.",
    )
    time_column: str | None = option(
        None, _WITH_LABELS, TEXT, "NAME", "With a horizon, the follow-up time. By default time."
    )
    event_column: str | None = option(
        None,
        _WITH_LABELS,
        TEXT,
        "NAME",
        "With a horizon, 1 for the event and 0 if censored. By default event.",
    )
    competing_label: tuple[str, ...] = option(
        (),
        _WITH_LABELS,
        TEXTS,
        "VALUE",
        "With a horizon, a value of the event column that rules the event out, such as death from "
        "another cause.",
    )
    event_time_column: str | None = option(
        None,
        _WITH_LABELS - {"recalibrate"},
        TEXT,
        "NAME",
        "For an early-warning score, when the patient had the event, or empty if they had none. By "
        "default event_time.",
    )
    window: float | None = option(
        None,
        _WITH_LABELS - {"recalibrate"},
        kinds.number("a number of hours, like 12"),
        "HOURS",
        "For an early-warning score, how long before the event an alert is useful.",
        excludes=("horizon", "one_row_per_patient", "labels"),
    )
    silence: float | None = option(
        None,
        _WITH_LABELS - {"recalibrate"},
        kinds.number("a number of hours, like 6, or 0", low=-1e-9),
        "HOURS",
        "For an early-warning score, how long an alert silences the next. By default 0.",
    )
    labels: Any = option(
        None, _WITH_SHEET, kinds.TABLE, "SHEET", "The sheet from fedgauge sample, filled in."
    )
    labels_are_random: bool = option(
        False,
        _WITH_SHEET,
        SWITCH,
        "",
        "The patients who have a label are a simple random sample, which fedgauge did not draw.",
    )
    prevalence: float | None = option(
        None,
        {"assess", "monitor", "recalibrate", "label"},
        kinds.number("a fraction between 0 and 1, like 0.15", high=1),
        "P",
        "The share of patients with the outcome.",
        excludes=("class_prior",),
    )
    class_prior: Any = option(
        None,
        {"assess", "monitor", "estimate", "label"},
        kinds.SHARES,
        "PRIOR",
        "The site's class mix, in the order of the classes or by name: P0,P1,... or NAME=P,...",
    )

    # The criteria
    minimum: Any = option(
        None,
        _WITH_CRITERIA,
        kinds.MINIMUMS,
        "METRIC=VALUE",
        "What the model must reach, such as auc=0.7 or oe_ratio=0.8..1.25. For one of several "
        "models or findings, write NAME:METRIC=VALUE. By default the release's, or else an AUC or "
        "accuracy of 0.7.",
    )
    threshold: tuple[str, ...] = option(
        (),
        _WITH_CRITERIA | {"predict"},
        kinds.THRESHOLDS,
        "T",
        "Flag at this risk, or at this score in its own units. For one of several models or "
        "findings, write NAME=T. By default the release's.",
    )
    confidence: float = option(
        0.9,
        _JUDGING | {"estimate", "label", "pool"},
        kinds.number("a level from 0.8 to 0.99, like 0.95", 0.7999, 0.9901),
        "LEVEL",
        "The confidence level of every interval, on which the verdict rests too.",
    )
    accept: tuple[str, ...] = option(
        (),
        _WITH_TABLE - {"sample"},
        TEXTS,
        "CHECK",
        "Overrule a data check, as KIND or KIND:COLUMN. The report records it.",
    )

    # Periods
    date_column: str | None = option(
        None,
        {"monitor", "sample"},
        TEXT,
        "NAME",
        "Each case's date, by which the cases are divided into periods.",
    )
    date_format: str | None = option(
        None,
        _WITH_PATIENTS,
        TEXT,
        "FORMAT",
        "How the dates are written, such as %d/%m/%Y, or for times %d/%m/%Y %H:%M.",
        needs=("date_column", "group_by", "score_time_column", "window"),
    )
    period: str = option(
        "month",
        {"monitor", "sample"},
        kinds.choice("week", "month", "quarter"),
        "PERIOD",
        "The length of a period: week, month or quarter.",
        needs=("date_column",),
    )
    outcome_delay: int | None = option(
        None,
        {"monitor"},
        kinds.whole_number("a whole number of days, like 30", 0, 36_500),
        "DAYS",
        "The days after which a period's outcomes are complete.",
        needs=("date_column",),
    )
    as_of: date | None = option(
        None,
        {"monitor"},
        kinds.DAY,
        "YYYY-MM-DD",
        "The day of the export. By default its last date.",
        needs=("date_column",),
    )
    baseline: int = option(
        3,
        {"monitor"},
        kinds.whole_number("a number of periods, like 3"),
        "N",
        "How many of the first sound periods the later ones are compared with.",
        needs=("date_column",),
    )

    # The audit
    n: int | None = option(
        None,
        _DRAWING,
        kinds.whole_number("a number of patients, 1 or more"),
        "N",
        "How many patients to draw, from each period if there are periods. By default 100.",
    )
    uniform: bool = option(False, _DRAWING, SWITCH, "", "Give every patient the same chance.")
    show: tuple[str, ...] = option(
        (),
        {"label"},
        TEXTS,
        "COLUMN",
        "Show this column to the clinician, whatever it holds. By default only the id is shown.",
    )
    hide: tuple[str, ...] = option(
        (),
        {"label"},
        TEXTS,
        "COLUMN",
        "Show all the columns except this one and any that gives away the score or the outcome.",
    )
    keep: Any = option(
        None,
        {"sample"},
        kinds.TABLE,
        "SHEET",
        "An earlier sheet. Its lines and labels stay, and the new patients are added below.",
    )

    # A new release, or a summary
    intended_use: str | None = option(
        None, {"release"}, TEXT, "TEXT", "The decision that the model is meant to support."
    )
    outcome: str | None = option(
        None, {"release", "summarise", "label"}, TEXT, "TEXT", "What the model predicts."
    )
    time_horizon: str | None = option(None, {"release"}, TEXT, "TEXT", "By when, in words.")
    population: str | None = option(None, {"release"}, TEXT, "TEXT", "For whom the model is meant.")
    contact: str | None = option(None, {"release"}, TEXT, "TEXT", "Whom to ask about the model.")
    min_cell: int = option(
        10,
        {"release", "summarise"},
        kinds.whole_number("a number of patients, like 10"),
        "N",
        "The fewest patients behind any stored figure.",
    )
    simulated: bool = option(
        False, {"release"}, SWITCH, "", "Mark the release as made from simulated data."
    )
    exact: bool = option(
        False,
        {"release", "recalibrate", "summarise"},
        SWITCH,
        "",
        "Add no noise. Only for hospitals that have agreed to share exact figures.",
        is_permission=True,
    )
    level_only: bool = option(False, {"recalibrate"}, SWITCH, "", "Keep the slope as it is.")

    # What is written
    report: Path | None = option(
        None,
        _REPORTING | {"estimate", "pool"},
        kinds.PATH,
        "FILE.html",
        "Write the report.",
        is_shown=False,
    )
    force: bool = option(
        False,
        _WITH_TABLE - {"label"} | {"estimate", "plan", "pool"},
        SWITCH,
        "",
        "Replace a file that this command did not write.",
        is_permission=True,
        is_shown=False,
    )

    def states(self, name: str) -> bool:
        """Whether the option of this name has another value than its default."""
        value = getattr(self, name)
        default = OPTIONS[name].default
        return value is not None if default is None else bool(value != default)


OPTIONS: dict[str, Option] = {entry.name: entry.metadata["option"] for entry in fields(Plan)}


def options_of(command: str) -> dict[str, Option]:
    """The options that a command takes, by name."""
    return {name: declared for name, declared in OPTIONS.items() if command in declared.commands}


def flag(name: str) -> str:
    """The flag of an option, such as "--id-column"."""
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
