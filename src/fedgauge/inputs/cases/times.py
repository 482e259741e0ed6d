"""Reading a column of times: timestamps, or numbers of hours."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from fedgauge.errors import InputError, PrivateInputError
from fedgauge.inputs.tables.cells import MISSING
from fedgauge.inputs.tables.table import Table
from fedgauge.plans.defaults import HOURS_IN
from fedgauge.plans.options import Plan
from fedgauge.records import BoolArray, FloatArray

Clock: TypeAlias = Literal["numbers", "durations", "timestamps", "timestamps with a time zone"]

_ARROW_TYPES: dict[Clock, pa.DataType] = {
    "numbers": pa.float64(),
    "timestamps": pa.timestamp("us"),
    "timestamps with a time zone": pa.timestamp("us", "UTC"),
}
_ZONE = r".*:\d\d(?:\.\d+)? ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)"
_MICROSECONDS = 3.6e9  # in an hour
_BLOCK = 50_000  # rows: a cast is slow to fail on many, and its memory is not given back


@dataclass(frozen=True)
class Times:
    """The `hours` in a `column`, with NaN where it is empty. Timestamps count from 1970."""

    column: str
    hours: FloatArray
    clock: Clock


def read_times(table: Table, name: str, role: str, plan: Plan) -> Times:
    """Read numbers in the plan's unit, or timestamps like 2024-01-31 08:15 or in its format.

    Raises `InputError` if a filled cell is neither. `role` says what the column is for.
    """
    cells = table.codes(name, role)
    # A format without a time of day is meant for another column.
    written_as = plan.date_format if re.search("%[HI]", plan.date_format or "") else None
    read = None if written_as and cells.dtype.kind not in "mM" else _quickly(cells)
    if read is None:
        codes, distinct = pd.factorize(cells)
        of_distinct, clock = _parsed(pd.Series(distinct), written_as, f'{table.source}: "{name}"')
        read = np.append(of_distinct, np.nan)[codes], clock
    hours, clock = read
    refuse_cells(
        table,
        name,
        np.isinf(hours),
        "is not a time",
        "Write every time as a number of hours, or every time like 2024-01-31 08:15. For another "
        'spelling, give --date-format, like "%d/%m/%Y %H:%M".',
    )
    # Beside a horizon, the unit is that of the follow-up, and only the order of these times counts.
    if clock == "numbers" and plan.time_unit not in (None, "hours"):
        hours = hours * HOURS_IN[str(plan.time_unit)]
    return Times(name, hours, clock)


def _quickly(cells: pd.Series) -> tuple[FloatArray, Clock] | None:
    """Read a column in which every cell is empty or is written in one standard way."""
    if cells.dtype.kind == "m":
        return (cells / pd.Timedelta(hours=1)).to_numpy(), "durations"
    if cells.dtype.kind == "M":
        hours = _since_1970(cells).to_numpy()
        return hours, "timestamps with a time zone" if cells.dt.tz else "timestamps"
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(dtype=np.float64, na_value=np.nan), "numbers"
    hours = np.empty(len(cells))
    for clock, kind in _ARROW_TYPES.items():
        with suppress(pa.ArrowException):
            for start in range(0, len(cells), _BLOCK):
                values = pa.chunked_array(pa.array(cells.iloc[start : start + _BLOCK])).cast(kind)
                hours[start : start + _BLOCK] = (
                    values.to_numpy()
                    if clock == "numbers"
                    else values.cast(pa.int64()).to_numpy() / _MICROSECONDS
                )
            return hours, clock
    return None


def _since_1970(stamps: pd.Series) -> pd.Series:
    in_utc = stamps.dt.tz_convert(None) if stamps.dt.tz else stamps
    return (in_utc.dt.as_unit("us") - np.datetime64(0, "us")) / np.timedelta64(1, "h")


def _parsed(cells: pd.Series, written_as: str | None, where: str) -> tuple[FloatArray, Clock]:
    """Read some different cells, and give infinity for those that cannot be read."""
    texts = cells.astype("str").str.strip().str.removesuffix(".0")
    texts = texts.mask(texts.str.casefold().isin([*MISSING, "nat"]))
    is_filled = texts.notna().to_numpy()
    stamps = pd.Series(pd.NaT, texts.index, "datetime64[us, UTC]")
    if written_as:
        try:
            stamps = pd.to_datetime(texts, format=written_as, errors="coerce", utc=True)
        except (ValueError, re.error):
            raise InputError(f'{where}: --date-format "{written_as}" cannot be used.') from None
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if stamps.isna().all() and 2 * np.isfinite(numbers).sum() >= is_filled.sum():
        return np.where(is_filled & np.isnan(numbers), np.inf, numbers), "numbers"

    is_standard = stamps.isna() & texts.str.match(r"\d{4}-\d\d-\d\d")
    standard = texts.where(is_standard).str.replace(" UTC", "Z")
    stamps = stamps.fillna(pd.to_datetime(standard, format="ISO8601", errors="coerce", utc=True))
    hours = _since_1970(stamps).fillna(np.inf).to_numpy()
    has_zone = texts.str.fullmatch(_ZONE).to_numpy(dtype=bool)
    if 2 * has_zone.sum() <= is_filled.sum():
        return np.select([~is_filled, has_zone], [np.nan, np.inf], hours), "timestamps"
    hours = np.select([~is_filled, ~has_zone], [np.nan, np.inf], hours)
    return hours, "timestamps with a time zone"


def refuse_cells(table: Table, name: str, wrong: BoolArray, what: str, remedy: str) -> None:
    """Raise `InputError` if any cell of a column is `wrong`, quoting the first."""
    if wrong.any():
        row = int(wrong.argmax())
        cell = table.rows(np.array([row])).text(name).iloc[0]
        raise PrivateInputError(
            f'{table.source}: column "{name}" {what} in {wrong.sum():,} of {len(table):,} rows '
            f'({table.where(row)}: "{cell}"). {remedy}'
        )


def read_score_times(table: Table, name: str, is_scored: BoolArray, plan: Plan) -> Times:
    """Read the time of each score. Only a row without a score may lack one."""
    times = read_times(table, name, "the score's time; name it with --score-time-column", plan)
    lacking = is_scored & np.isnan(times.hours)
    refuse_cells(table, name, lacking, "is empty beside a score", "Give each score its time.")
    return times
