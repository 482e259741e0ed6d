"""Dates that are stored as a count of days or seconds from an origin."""

from dataclasses import dataclass

import numpy as np

from fedgauge.errors import InputError
from fedgauge.records import FloatArray

_DAY = 86_400  # seconds
_FIRST_MOMENT = np.datetime64("0001-01-01T00:00:00")
_LAST_MOMENT = np.datetime64("9999-12-31T23:59:59")

# An origin is inferred only if it puts this share of the numbers between this day and today.
# With an earlier day, a year such as 2024 would pass for a count of days from 1970.
_PLAUSIBLE_SHARE = 0.9
_EARLIEST_INFERRED = np.datetime64("1990-01-01")


@dataclass(frozen=True)
class Epoch:
    """A way to count time: the day that is 0, and the number of seconds in each step."""

    origin: str
    seconds: float

    def moments(self, counts: FloatArray) -> np.ndarray:
        """Return datetime64[s] values. They are NaT for NaN, and outside the years 1 to 9999."""
        origin = np.datetime64(self.origin, "s")
        # The rounding undoes floating-point error, which could put midnight on the day before.
        elapsed = np.floor(np.round(np.asarray(counts, dtype=np.float64) * self.seconds, 3))
        least = (_FIRST_MOMENT - origin).astype(np.int64)
        most = (_LAST_MOMENT - origin).astype(np.int64)
        valid = (elapsed >= least) & (elapsed <= most)
        moments = origin + np.where(valid, elapsed, 0).astype("timedelta64[s]")
        return np.where(valid, moments, np.datetime64("NaT", "s"))

    def days(self, counts: FloatArray) -> np.ndarray:
        """Return the same as datetime64[D] values."""
        return self.moments(counts).astype("datetime64[D]")


# By the names that --date-format accepts.
EPOCHS = {
    "excel": Epoch("1899-12-30", _DAY),
    "excel-1904": Epoch("1904-01-01", _DAY),
    "sas": Epoch("1960-01-01", _DAY),
    "sas-seconds": Epoch("1960-01-01", 1),
    "stata": Epoch("1960-01-01", _DAY),
    "stata-ms": Epoch("1960-01-01", 0.001),
    "spss": Epoch("1582-10-14", 1),
    "unix": Epoch("1970-01-01", 1),
    "unix-ms": Epoch("1970-01-01", 0.001),
    "unix-days": Epoch("1970-01-01", _DAY),
}
# Stata counts days as SAS does. Excel's origin of 1904 is rare, and no number could rule it out.
_INFERRED = [name for name in EPOCHS if name not in ("stata", "excel-1904")]


def infer_epoch(counts: FloatArray, today: np.datetime64, where: str) -> str | None:
    """Return the name of the one epoch that makes these numbers recent dates, or None.

    If there are several, the error begins with `where`.
    """
    fitting = [name for name in _INFERRED if is_plausible(name, counts, today)]
    if len(fitting) > 1:
        example = np.sort(counts)[[len(counts) // 2]]
        readings = [f"{EPOCHS[name].days(example)[0]} (--date-format {name})" for name in fitting]
        raise InputError(
            f"{where} holds numbers such as {example[0]:.0f}, which could be "
            f"{' or '.join(readings)}. State which."
        )
    return fitting[0] if fitting else None


def is_plausible(epoch: str, counts: FloatArray, today: np.datetime64) -> bool:
    """Return whether the named epoch makes nearly all of these numbers recent dates."""
    days = EPOCHS[epoch].days(counts)
    return bool(((days >= _EARLIEST_INFERRED) & (days <= today)).mean() >= _PLAUSIBLE_SHARE)
