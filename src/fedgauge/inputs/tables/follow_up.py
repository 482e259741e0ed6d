"""Reading a time-to-event outcome: a follow-up time, and whether it ended in the event."""

import math
from numbers import Real
from typing import Self

import numpy as np

from fedgauge.disclosure.declarations import declares
from fedgauge.errors import InputError, PrivateInputError
from fedgauge.inputs.account import Account
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.cells import numbers
from fedgauge.inputs.tables.outcomes import LABEL_FLAGS, Outcome
from fedgauge.inputs.tables.table import Table
from fedgauge.metrics.sample_sizes import MIN_EVENTS
from fedgauge.outcomes.base import Labels
from fedgauge.outcomes.survival import MIN_SHARE_FOLLOWED, reaches_horizon
from fedgauge.records import BoolArray, FloatArray, Number, Record

TIME = "time"
EVENT = "event"

_OTHER_UNIT = 5  # the usual units of time differ by a factor of 7 or more


@declares("The horizon, and a rounded summary of the length of follow-up.")
class Horizon(Record):
    """When a model's event is counted, and what the validation data showed of its timing.

    Attributes
    ----------
    time : float
        The horizon, in the unit of the time column.
    column : str
        The time column's name.
    timing : list of float
        As in `Survival`.
    event_rate, long_time : float
        The events for each unit of time, and the upper quartile of the times. Both are rounded to
        one digit, and serve only to recognise another unit.
    """

    time: float
    column: str = TIME
    timing: list[float] = []
    event_rate: Number = math.nan
    long_time: Number = math.nan

    @classmethod
    def stated(cls, time: float, column: str | None) -> Self:
        """Check the horizon that a user gave."""
        if not (isinstance(time, Real) and 0 < time < math.inf):
            raise InputError(
                f"The horizon is {time!r}. Give a time in the unit of the data, like 5."
            )
        return cls(time=time, column=column or TIME)

    def read(self, table: Table, event: Outcome) -> tuple[Labels, Account]:
        """Read each row's outcome at the horizon. Without both columns, every label is unknown."""
        if not (table.find(event.column) or table.find(self.column)):
            return Labels(np.full(len(table), UNLABELLED), np.full(len(table), np.nan)), ()
        table.require(event.column, "whether the event occurred; name it with --event-column")
        times = self._times(table)
        _refuse_competing_risks(table, event)
        events, account = event.read_with_account(table, LABEL_FLAGS)
        _refuse_first(
            table,
            self.column,
            (events == 1) & np.isnan(times),
            "is empty where the event occurred",
            "Fill in the time of each event.",
        )
        known = (events >= 0) & ~np.isnan(times)
        self._require_same_unit(table, times[known], int((events == 1).sum()))
        classes = np.where(known, (events == 1) & (times <= self.time), UNLABELLED)
        return Labels(classes, np.minimum(times, self.time)), account

    def described(self, table: Table, event: Outcome, timing: list[float]) -> Self:
        """Add what a release records of the validation `table`. No patient's time is in it."""
        times = self._times(table)
        events = int((event.read(table, LABEL_FLAGS) == 1).sum())
        figures = {
            "event_rate": events / np.nansum(times),
            "long_time": np.nanquantile(times, 0.75),
        }
        rounded = {name: float(f"{value:.1g}") for name, value in figures.items()}
        return self.model_copy(update=rounded | {"timing": np.round(timing, 2).tolist()})

    def require_reached(self, labels: Labels, source: str) -> None:
        """Raise `InputError` if the horizon lies beyond nearly all the follow-up."""
        assert labels.times is not None
        if not reaches_horizon(labels.times, labels.classes, self.time):
            reached = np.quantile(labels.times[labels.classes == 0], 1 - MIN_SHARE_FOLLOWED)
            raise InputError(
                f"{source}: the horizon of {self.time:g} is beyond nearly all follow-up: "
                f"{1 - MIN_SHARE_FOLLOWED:.0%} of the patients without the event have a "
                f'"{self.column}" of at most {reached:.2g}. Check that both are in the same unit, '
                "or use a shorter horizon. To use the follow-up so far, run fedgauge monitor."
            )

    def _times(self, table: Table) -> FloatArray:
        cells = table.codes(self.column, "the follow-up time; name it with --time-column")
        times, is_text = numbers(cells)
        remedy = "Give the time from the prediction to the event or to the last contact."
        _refuse_first(table, self.column, is_text | np.isinf(times), "is not a number", remedy)
        _refuse_first(table, self.column, times < 0, "is negative", remedy)
        return np.asarray(times, dtype=np.float64)

    def _require_same_unit(self, table: Table, times: FloatArray, events: int) -> None:
        """Another unit multiplies the times by some factor, and divides the event rate by it."""
        if not (self.long_time > 0 and times.any()):
            return
        longer = float(np.quantile(times, 0.75)) / self.long_time
        rarer = self.event_rate * times.sum() / max(events, 0.5)
        are_larger = min(longer, rarer) > _OTHER_UNIT
        are_smaller = max(longer, rarer) < 1 / _OTHER_UNIT and events >= MIN_EVENTS
        if are_larger or are_smaller:
            raise InputError(
                f'{table.source}: column "{self.column}" seems to be in another unit than the '
                f"release's. Its times are about {longer:.2g} times those of the validation data. "
                f"Convert it to the unit in which the horizon is {self.time:g}."
            )


def _refuse_competing_risks(table: Table, event: Outcome) -> None:
    if event.positive and event.negative:
        return
    codes = numbers(table.column(event.column))[0]
    stated = [*(event.positive or []), *(event.negative or [])]
    if not stated or len(np.unique(codes[~np.isnan(codes)])) > 2:
        _refuse_first(
            table,
            event.column,
            ~np.isnan(codes) & (codes != 0) & (codes != 1),
            "is neither 0 nor 1",
            "A third code stands for a competing risk, which is not supported. If the codes mean "
            "just the event and censoring, name them with --positive-label and --negative-label.",
        )


def _refuse_first(table: Table, column: str, wrong: BoolArray, what: str, remedy: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        value = table.text(column).iloc[row]
        raise PrivateInputError(
            f'{table.source}: column "{column}" {what} in {wrong.sum():,} of {len(table):,} rows '
            f'({table.where(row)}: "{value}"). {remedy}'
        )
