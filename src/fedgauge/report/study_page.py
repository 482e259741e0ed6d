"""One self-contained HTML page for a study, and its summary for the console."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fedgauge.errors import listing
from fedgauge.estimators.results import GLOBAL
from fedgauge.federation.images.objections import commonest_class_caution
from fedgauge.federation.private.wording import guarantee
from fedgauge.parameters.study import Track
from fedgauge.report import study_pooling, templates
from fedgauge.report import study_wording as wording
from fedgauge.report.run import Run
from fedgauge.store.stages import BUILT_IN

_MOST_ROWS = 200  # of a table on the page; its CSV file has them all
_SHOWN_METRICS = {
    "ehr": ["auc", "sensitivity", "specificity", "flagged"],
    "images": ["accuracy", "balanced_accuracy", "auc"],
}
_HEADLINE_COLUMNS = [
    *("rows", "model", "auc", "auc_low", "auc_high", "accuracy"),
    *("sites", "sites_with_events", "events"),
]


@dataclass(frozen=True)
class TrackResults:
    """What the page shows of one track.

    Attributes
    ----------
    run : Run
    data_name, parameters : str
        Short names for the data, and for the parameters that differ from their defaults.
    tables : dict of DataFrame
        The reporting pipeline's tables, by name.
    figures : dict of bytes
        Its figures as PNG, by name.
    example : str or None
        The HTML of an example assessment.
    objections : sequence of str
        The model card's reasons why only a site's own labels can show the model to be suitable.
    """

    run: Run
    data_name: str
    parameters: str
    tables: dict[str, pd.DataFrame]
    figures: dict[str, bytes]
    example: str | None = None
    objections: Sequence[str] = ()

    @property
    def track(self) -> Track:
        return self.run.track

    @property
    def simulated(self) -> bool:
        """Whether the data are simulated."""
        return bool(self.tables["estimator_errors"].simulated.any())

    @property
    def is_built_in(self) -> bool:
        """Whether the data are those that come with fedgauge."""
        return bool(self.run.stages[0].settings["data"] == BUILT_IN)

    @property
    def metric(self) -> str:
        """The metric on which the estimators are compared."""
        return _SHOWN_METRICS[self.track][0]

    @property
    def cautions(self) -> list[str]:
        """What a reader must know about the data, such as which columns were left out, and why."""
        about_training = self.run.content("federated_training").get("warnings", [])
        cautions = [*self.run.stages[0].content.get("cautions", []), *about_training]
        if self.track == "images":
            cautions += commonest_class_caution(self.run.content("federated_training"))
        return cautions

    def performance(self) -> pd.DataFrame:
        """Return each model's metrics as means over sites, by `rows` ("test" or "outside")."""
        columns = ["rows", "model", *_SHOWN_METRICS[self.track], "sites", "events"]
        table = self.tables["model_comparison"]
        shown = table.reindex(columns=columns)
        for metric in ("auc", "sensitivity"):
            if f"{metric}_low" in table:
                intervals = [_interval(row, metric) for row in table.to_dict("records")]
                shown.insert(list(shown).index(metric) + 1, f"{metric}_interval", intervals)
        return shown

    def errors(self) -> pd.DataFrame:
        """Return each estimator's errors, smallest first. It is empty if none could be measured."""
        errors = self.tables["estimator_errors"]
        if errors.mae.isna().all():
            return errors.iloc[:0]
        return errors.sort_values("mae", kind="stable")


def study_page(tracks: Sequence[TrackResults], unreported: Sequence[Track] = ()) -> str:
    """Return the HTML page, which loads nothing from other files.

    `unreported` are the tracks whose stored stages have no up-to-date tables.
    """
    environment = templates.environment()
    environment.filters.update(cell=_cell, base64=lambda png: base64.b64encode(png).decode())
    return environment.get_template("study.html").render(
        unreported={track: wording.TRACKS[track] for track in unreported},
        sections=[_section(results) for results in tracks],
        most_rows=_MOST_ROWS,
        script=templates.script("links.js"),
        # The example in its frame falls under this page's policy too.
        script_hashes=[templates.script_hash(name) for name in ("links.js", "slider.js")],
    )


def summary(results: TrackResults) -> str:
    """Return a few lines for the console about one track."""
    warnings = [f"Warning: {text}" for text in results.objections]
    warnings += [f"Caution: {text}" for text in results.cautions]
    return "\n  ".join([_title(results), *warnings, *_main_results(results)])


def _title(results: TrackResults) -> str:
    title = f"{wording.TRACKS[results.track]}: {results.data_name}"
    if results.simulated and "simulated" not in results.data_name:
        title += " (simulated data)"
    if results.run.resampled:
        title += " (classes resampled)"
    return title


def _main_results(results: TrackResults) -> list[str]:
    """The model's performance, any faulty data and the main estimators' errors, as sentences."""
    performance = results.tables["model_comparison"].reindex(columns=_HEADLINE_COLUMNS)
    is_released = (performance.model == GLOBAL) & (performance.rows != "left_out")
    of_model = performance[is_released].dropna(subset=results.metric)
    sentences = [_headline(results, row) for row in of_model.to_dict("records")]
    if left_out := study_pooling.left_out(results.run):
        sentences.append(study_pooling.about_left_out(left_out))
    if answer := study_pooling.did_federating_help(results.run):
        sentences.append(answer)
    if faulty := results.run.checks().query("severity == 'problem'").site.unique().tolist():
        where = _sites(len(faulty), "outside")
        sentences.append(f"The data checks found a problem at {where}: {listing(faulty, 3)}.")

    if results.run.study.is_private:
        if not sentences:
            sentences.append("No site has enough patients of each outcome to measure the model.")
        return [*sentences, guarantee(results.run.study)[0]]

    if left_out and not results.run.roster.outside:
        return sentences

    errors = results.errors().dropna(subset="mae").set_index("estimator")
    if errors.empty:
        return [*sentences, "No outside site has enough labels to measure the estimators' errors."]
    # An estimator that gave no estimate somewhere was not scored on the same cases as the others.
    counts = errors.get("estimates", errors.sites)
    compared = errors[counts == counts.max()]
    main = [name for name in wording.MAIN_ESTIMATORS[results.track] if name in compared.index]
    best = compared.index[0]
    listed = ", ".join(f"{name} {compared.mae[name]:.3f}" for name in dict.fromkeys([*main, best]))
    whose = "the AUC" if results.track == "ehr" else "the clients' accuracy"
    where = _sites(compared.sites.iloc[0], "outside")
    return [*sentences, f"Mean error in estimating {whose} at {where}: {listed}. Best: {best}."]


def _headline(results: TrackResults, row: Mapping[Any, Any]) -> str:
    """State one row of model_comparison: its value, how sure that is, and which sites it covers."""
    roster = results.run.roster
    counted = int(row["sites"] if pd.isna(row["sites_with_events"]) else row["sites_with_events"])
    if row["rows"] == "outside":
        place, kind, n_sites = "at", "outside", len(roster.outside) + len(roster.too_small)
        lack = "labels, or too few of one outcome"
    else:
        place, kind, n_sites = "on the test sets of", "federation", len(roster.federation)
        lack = "test events" if results.track == "ehr" else "test images"
    text = f"The model's {wording.METRICS[results.metric]}: {row[results.metric]:.3f} {place} "
    text += _sites(n_sites, kind) if counted == n_sites else f"{counted} of {_sites(n_sites, kind)}"
    if interval := _interval(row, results.metric):
        text += f" ({int(row['events']):,} events; 90% interval {interval})"
    if counted == n_sites:
        return f"{text}."
    return f"{text}. The {'other has' if n_sites - counted == 1 else 'others have'} too few {lack}."


def _interval(row: Mapping[Any, Any], metric: str) -> str | None:
    low, high = row.get(f"{metric}_low"), row.get(f"{metric}_high")
    return None if pd.isna(low) else f"{low:.2f} to {high:.2f}"


def _sites(count: int, kind: str) -> str:
    return f"{count} {kind} site{'' if count == 1 else 's'}"


def _section(results: TrackResults) -> dict[str, Any]:
    performance = results.performance().replace({"rows": wording.ROWS, "model": wording.MODELS})
    errors = results.errors()
    errors = errors.assign(method=errors.estimator.map(wording.ESTIMATORS[results.track]))
    errors = errors.filter(
        ["estimator", "method", "mae", "global_mae", "coverage", "width", "sites"]
    )
    return {
        "results": results,
        "title": _title(results),
        "main_results": _main_results(results),
        "performance": _with_headings(performance),
        "left_out": study_pooling.left_out(results.run),
        "gain": study_pooling.gain(results.run),
        "guarantee": guarantee(results.run.study) if results.run.study.is_private else [],
        "errors": _with_headings(errors),
        "checks": results.run.checks().rename(columns=str.capitalize),
        "figures": [
            (wording.figure_caption(name), results.figures[name])
            for name in wording.figure_order(results.figures)
        ],
        "tables": [
            (name, title, results.tables[name].drop(columns="simulated"))
            for name, title in wording.TABLES.items()
            if name in results.tables and _has_values(results.tables[name])
        ],
    }


def _has_values(table: pd.DataFrame) -> bool:
    """A table of estimators that were not run has rows, but no figure in them."""
    figures = table.select_dtypes("floating")
    return not table.empty and (figures.columns.empty or bool(figures.notna().any(axis=None)))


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
