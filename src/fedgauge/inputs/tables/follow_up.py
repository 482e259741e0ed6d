"""What a release stores of a time-to-event outcome."""

import math

from fedgauge.disclosure.declarations import declares
from fedgauge.records import Number, Record


@declares("The horizon, and a rounded summary of the length of follow-up.")
class Horizon(Record):
    """The settings of `Survival`."""

    time: float
    column: str
    timing: list[float] = []
    event_rate: Number = math.nan
    long_time: Number = math.nan
