"""Dates that are stored as a count of days or seconds from an origin."""

from dataclasses import dataclass

import numpy as np

from fedgauge.records import FloatArray

_DAY = 86_400  # seconds
_FIRST_MOMENT = np.datetime64("0001-01-01T00:00:00")
_LAST_MOMENT = np.datetime64("9999-12-31T23:59:59")


@dataclass(frozen=True)
class Epoch:
    """A way to count time: the day that is 0, and the number of seconds in each step."""

    origin: str
    seconds: float

    def moments(self, counts: FloatArray) -> np.ndarray:
        """Return datetime64[ms] values. They are NaT for NaN, and outside the years 1 to 9999."""
        origin = np.datetime64(self.origin, "ms")
        # The rounding undoes floating-point error, which could put midnight on the day before.
        elapsed = np.round(np.asarray(counts, dtype=np.float64) * (1000 * self.seconds))
        least = (_FIRST_MOMENT - origin).astype(np.int64)
        most = (_LAST_MOMENT - origin).astype(np.int64)
        valid = (elapsed >= least) & (elapsed <= most)
        moments = origin + np.where(valid, elapsed, 0).astype("timedelta64[ms]")
        return np.where(valid, moments, np.datetime64("NaT", "ms"))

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
