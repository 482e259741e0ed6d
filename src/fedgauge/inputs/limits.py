"""The largest inputs that are read. docs/data.md states them."""

from dataclasses import dataclass

from fedgauge.errors import InputError


class LimitError(InputError):
    """An input is past a limit. Unlike a damaged file, it is never merely left out."""


@dataclass(frozen=True)
class Limit:
    """The largest allowed count of some `unit`, and what a user can do about a larger one."""

    most: int
    unit: str
    remedy: str

    def check(self, count: int, source: object) -> None:
        """Raise `LimitError`, naming `source`, if `count` is past the limit."""
        if count > self.most:
            raise LimitError(
                f"{source}: has {count:,} {self.unit} or more, and the limit is {self.most:,}. "
                f"{self.remedy}."
            )


_SPLIT = "Split it, or export only what the model needs"

ROWS = Limit(20_000_000, "rows", _SPLIT)
COLUMNS = Limit(20_000, "columns", "Export only the columns that are needed")
CELLS = Limit(2_000_000_000, "cells", _SPLIT)
SHEET_CELLS = Limit(
    50_000_000, "cells in a sheet's range", "Delete stray cells far from the table, or save as CSV"
)
SHEET_TEXT = Limit(500_000_000, "bytes of text in a sheet", "Delete long notes, or save as CSV")
CATEGORIES = Limit(50_000, "categories", 'Group them, or list the column in "exclude_columns"')
CLASSES = Limit(2_000, "classes", "Number the classes from 0, and write -1 for an unknown label")
SCORED_CLASSES = Limit(
    CLASSES.most, "classes or findings", "Name those to be judged with --classes"
)
FINDINGS = Limit(500, "findings", "Name those to be judged with --classes")
COMPARED_MODELS = Limit(100, "models", "Compare them in several commands")
SITES = Limit(2_000, "hospitals", "Check that each is a hospital, or pool them by region")
PERIODS = Limit(1_000, "periods", "Check the dates and any --as-of, or choose a longer --period")
CHECKPOINTS = Limit(2_000, "checkpoints", "Keep fewer, such as those of the last rounds")
MODELS = Limit(500, "checkpoints to judge", 'Keep fewer, or add "client" and "round"')
PIXELS = Limit(120_000_000, "pixels in an image", "Scale it down, or cut it into tiles")
FRAMES = Limit(10_000, "pages or frames", "Export the ones to be classified")
BYTES = Limit(8 * 10**9, "bytes of data", _SPLIT)
PACKED_BYTES = Limit(2 * 10**9, "bytes when unpacked", "Split it")
PACKED_TEXT = Limit(10**9, "bytes when unpacked", "Give it uncompressed")


def check_table_size(rows: int, columns: int, source: object) -> None:
    """Raise `LimitError` if a table has too many rows, columns or cells."""
    ROWS.check(rows, source)
    COLUMNS.check(columns, source)
    CELLS.check(rows * columns, source)


def out_of_memory(source: object) -> LimitError:
    """Return the error for an input that is within the limits, but too large for the machine."""
    return LimitError(f"{source}: does not fit in this machine's free memory. {_SPLIT}.")
