"""What every result with a report can do with it."""

from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path

from fedgauge.store.overwriting import is_report, write_output


class Reported(ABC):
    """A result whose report can be written to a file, or shown in a notebook."""

    def to_html(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write the report, a self-contained page. Only `force` replaces another kind of file."""
        write_output(Path(path), self._page(), is_report, force)

    @abstractmethod
    def _page(self) -> str:
        """Render the report."""

    def _repr_html_(self) -> str:
        from fedgauge.report.templates import framed

        return framed(self._page())
