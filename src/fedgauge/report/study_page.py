"""One self-contained HTML page for a study, and its summary for the console."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import jinja2
import pandas as pd

from fedgauge.estimators.results import GLOBAL
from fedgauge.parameters import Study, Track
from fedgauge.report import study_wording as wording
from fedgauge.version import __version__

_MOST_ROWS = 200  # of a table on the page; its CSV file has them all
_SHOWN_METRICS = {
    "ehr": ["auc", "sensitivity", "specificity"],
    "images": ["accuracy", "balanced_accuracy", "auc"],
}


@dataclass(frozen=True)
class TrackResults:
    """What the page shows of one track.

    Attributes
    ----------
    track : {"ehr", "images"}
    study : Study
    data_name : str
        A short name for the data.
    tables : dict of DataFrame
        The reporting pipeline's tables, by name.
    figures : dict of bytes
        Its figures as PNG, by name.
    example : str or None
        The link to an example assessment, relative to the page.
    """

    track: Track
    study: Study
    data_name: str
    tables: dict[str, pd.DataFrame]
    figures: dict[str, bytes]
    example: str | None = None

    @property
    def simulated(self) -> bool:
        """Whether the data are simulated."""
        return self.study.is_simulated(self.track)

    @property
    def resampled(self) -> bool:
        """Whether the outside sites were resampled to the federation's class distribution."""
        return self.track == "images" and self.study.images.resample_classes

    @property
    def metric(self) -> str:
        """The metric on which the estimators are compared."""
        return _SHOWN_METRICS[self.track][0]

    def performance(self) -> pd.DataFrame:
        """Return each model's metrics as means over sites, by `rows` ("test" or "outside")."""
        metrics = _SHOWN_METRICS[self.track]
        if self.track == "ehr":
            return self.tables["model_comparison"][["rows", "model", *metrics, "sites"]]
        measured = self.tables["site_performance"].dropna(subset="value")
        measured = measured[(measured.model == GLOBAL) & measured.metric.isin(metrics)]
        means = []
        for rows in ("test", "outside"):
            chosen = measured[measured.rows == rows]
            if not chosen.empty:
                values = chosen.groupby("metric").value.mean().to_dict()
                sites = chosen.site.nunique()
                means.append({"rows": rows, "model": GLOBAL, **values, "sites": sites})
        return pd.DataFrame(means, columns=["rows", "model", *metrics, "sites"])

    def errors(self) -> pd.DataFrame:
        """Return each estimator's errors, smallest first. It is empty if none could be measured."""
        errors = self.tables["estimator_errors"]
        if errors.mae.isna().all():
            return errors.iloc[:0]
        return errors.sort_values("mae", kind="stable")


def study_page(name: str, tracks: Sequence[TrackResults]) -> str:
    """Return the HTML page for the run called `name`. It loads nothing from other files."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fedgauge.report", "html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(cell=_cell, base64=lambda png: base64.b64encode(png).decode())
    return environment.get_template("study.html").render(
        name=name,
        sections=[_section(results) for results in tracks],
        most_rows=_MOST_ROWS,
        version=__version__,
        today=date.today().isoformat(),
    )


def summary(results: TrackResults) -> str:
    """Return a few lines for the console about one track."""
    return "\n  ".join([_title(results), *_findings(results)])


def _title(results: TrackResults) -> str:
    title = f"{wording.TRACKS[results.track]}: {results.data_name}"
    if results.simulated and "simulated" not in results.data_name:
        title += " (simulated data)"
    if results.resampled:
        title += " (classes resampled)"
    return title


def _findings(results: TrackResults) -> list[str]:
    """The model's performance and the main estimators' errors, as sentences."""
    metric = wording.METRICS[results.metric]
    performance = results.performance()
    of_model = performance[performance.model == GLOBAL].dropna(subset=results.metric)
    values = []
    for row in of_model.to_dict("records"):
        place = "on the federation's test sets"
        if row["rows"] == "outside":
            place = f"at {row['sites']} outside site{'' if row['sites'] == 1 else 's'}"
        values.append(f"{row[results.metric]:.3f} {place}")
    findings = [f"The model's {metric}: {', and '.join(values)}."] if values else []

    errors = results.errors().set_index("estimator").mae.dropna()
    main = [name for name in wording.MAIN_ESTIMATORS[results.track] if name in errors]
    if not main:
        return [*findings, "No outside site has enough labels to measure the estimators' errors."]
    listed = ", ".join(f"{name} {errors[name]:.3f}" for name in main)
    whose = "the AUC" if results.track == "ehr" else "the clients' accuracy"
    return [*findings, f"Mean error in estimating {whose} at an outside site: {listed}."]


def _section(results: TrackResults) -> dict[str, Any]:
    performance = results.performance().replace({"rows": wording.ROWS, "model": wording.MODELS})
    errors = results.errors()
    errors = errors.assign(method=errors.estimator.map(wording.ESTIMATORS[results.track]))
    errors = errors.filter(["estimator", "method", "mae", "global_mae", "coverage", "width"])
    return {
        "results": results,
        "title": _title(results),
        "findings": _findings(results),
        "performance": _with_headings(performance),
        "errors": _with_headings(errors),
        "figures": [(wording.figure_caption(name), png) for name, png in results.figures.items()],
        "tables": [
            (name, wording.TABLES.get(name, name), table.drop(columns="simulated"))
            for name, table in results.tables.items()
            if not table.empty
        ],
    }


def _with_headings(table: pd.DataFrame) -> pd.DataFrame:
    return table.dropna(axis="columns", how="all").rename(columns=wording.HEADINGS)


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value)
    if 0 < abs(value) < 0.001:
        return f"{value:.1e}"
    is_count = value.is_integer() and abs(value) > 1  # a column of counts with gaps holds floats
    return f"{value:.0f}" if is_count else f"{value:.3f}"
