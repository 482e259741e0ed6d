"""The results of one track of a study, gathered from its stages for the tables and figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from fedgauge.assessment.checks.codes import MEANINGS
from fedgauge.errors import listing
from fedgauge.estimators.results import GLOBAL, results_table
from fedgauge.federation.roster import Roster
from fedgauge.outcomes.binary import Binary
from fedgauge.parameters.study import Study, Track
from fedgauge.records import Json
from fedgauge.store.stages import Stage, is_simulated, settings_behind


@dataclass(frozen=True)
class Run:
    """One track's finished stages.

    Attributes
    ----------
    stages : sequence of Stage
        The stored result of each stage. The first is `data_prep`.
    marked_simulated : bool
        Whether the user declared the data simulated. fedgauge knows that of its own simulated data.
    """

    stages: Sequence[Stage]
    marked_simulated: bool = False

    @cached_property
    def study(self) -> Study:
        """The parameters that the stages recorded. Any other parameter has its default value."""
        return Study.from_flat(settings_behind(self.stages))

    @property
    def track(self) -> Track:
        return self.stages[0].track

    @property
    def simulated(self) -> bool:
        return self.marked_simulated or is_simulated(self.track, settings_behind(self.stages))

    @property
    def label(self) -> str:
        """The suffix for a figure's title, which says if the data are simulated or resampled."""
        label = ""
        if self.simulated:
            label += " (simulated data)"
        if self.resampled:
            label += " (classes resampled)"
        return label

    @property
    def resampled(self) -> bool:
        """Whether the outside sites were resampled to the federation's class distribution."""
        return self.track == "images" and self.study.images.resample_classes

    @cached_property
    def roster(self) -> Roster:
        """The study's sites and their roles."""
        return Roster(**self.stages[0].content["roster"])

    def content(self, stage: str) -> Json:
        """Return the result of the named stage."""
        return next(found.content for found in self.stages if found.name == stage)

    def rows(self, table: str) -> list[Json]:
        """Return the rows of the named table, from every stage that has such a table."""
        return [row for stage in self.stages for row in stage.content.get(table, [])]

    def table(self, name: str, columns: list[str]) -> pd.DataFrame:
        """Return `rows(name)` as a DataFrame with exactly these columns, and NaN for gaps."""
        table = pd.DataFrame(self.rows(name)).reindex(columns=columns)
        return table.fillna(float("nan")).infer_objects()

    def checks(self) -> pd.DataFrame:
        """Return what the data checks found at the outside sites, with the problems first."""
        found = self.table("checks", ["site", "severity", "code", "columns"])
        found = found.assign(
            columns=found["columns"].map(", ".join), meaning=found.code.map(MEANINGS)
        )
        return found.sort_values("severity", key=lambda kind: kind != "problem", kind="stable")

    def estimates(self) -> pd.DataFrame:
        """Return the table of estimates.csv: every estimate, beside the measured value (`truth`).

        A site that gave no estimate has one empty row, whose note gives the reason.
        """
        defaults = {"seed": self.study.seed, "simulated": self.simulated, "n_labelled": 0}
        truths = self._truths()
        site_notes = self._site_notes()
        rows: list[Json] = []
        for row in self.rows("estimates"):
            key = (row["site"], row["model"], row["metric"])
            notes = [row["note"], *site_notes[row["site"]]]
            if key in truths and truths[key] is None:
                notes.append(_why_no_truth(row["metric"]))
            note = "; ".join(text for text in notes if text)
            rows.append(row | defaults | {"truth": truths.get(key), "note": note})

        metric = "auc" if self.track == "ehr" else "accuracy"
        empty_row = {"model": GLOBAL, "metric": metric, "estimator": "auto", **defaults}
        answered = {row["site"] for row in rows if row["estimator"] == "auto"}
        for site, reason in self._why_unanswered(answered).items():
            rows.append(empty_row | {"site": site, "note": reason})
        return results_table(sorted(rows, key=_row_order))

    def _why_unanswered(self, answered: set[str]) -> dict[str, str]:
        """Give the reason for each site that was too small to report on, or was lost."""
        reasons = {}
        for site in self.roster.too_small:
            min_cell = self.roster.sites[site].min_cell
            reasons[site] = f"withheld: the site has fewer than min_cell ({min_cell}) patients"
            if self.study.is_private:
                reasons[site] = "left out: the site's number of patients is lost in the noise"
        lost: dict[str, str] = {}
        for stage in self.stages:
            lost |= stage.content.get("lost", {})
        for site in sorted(set(self.roster.outside) - answered - set(reasons)):
            reasons[site] = f"the site was lost: {lost.get(site, 'no reply')}"
            if self.study.is_private and site not in lost:
                reasons[site] = "left out: in a private study, no site sends an estimate"
        return reasons

    def _truths(self) -> dict[tuple[str, str, str], float | None]:
        """Map (site, model, metric) to the value measured at an outside site, None if withheld."""
        if self.track == "images":
            return {
                (row["site"], row["model"], row["metric"]): row["value"]
                for row in self.rows("performance")
                if row["rows"] == "outside"
            }
        return {
            (row["site"], GLOBAL, metric.name): row.get(metric.name)
            for row in self.content("federated_training")["performance"]
            if row["rows"] == "outside"
            for metric in Binary().label_free_metrics
        }

    def _site_notes(self) -> dict[str, list[str]]:
        """List, for each outside site, the notes that apply to all its estimates."""
        missed_rounds: dict[str, list[str]] = {}
        for absence in self.content("federated_training")["absences"]:
            missed_rounds.setdefault(absence["site"], []).append(str(absence["round"]))
        common = [
            f"trained without {listing([site])} in round {', '.join(rounds)}"
            for site, rounds in missed_rounds.items()
        ]
        if self.resampled:
            common.append("the site was resampled to the federation's class mix, using its labels")

        measured = {site for site, _, _ in self._truths()}
        notes = {}
        for site in self.roster.outside:
            counts = self.roster.sites[site]
            notes[site] = list(common)
            if counts.labelled and site not in measured:
                notes[site].append(_why_no_truth("auc"))
            elif 0 < counts.labelled < (counts.n or 0):
                notes[site].append(f"truth is measured on {counts.labelled} of {counts.n} patients")
        problems = self.checks().query("severity == 'problem'")
        for site, codes in problems.groupby("site").code:
            notes[str(site)].append(f"the data checks found a problem: {', '.join(codes.unique())}")
        return notes


def _why_no_truth(metric: str) -> str:
    if metric == "auc":
        return "no truth: the site has one class, or too few of one"
    return "no truth: it would give away the outcomes of a few patients"


def _row_order(row: Json) -> tuple[str, bool, str]:
    """Sort by site, and then the global model before the clients' models in numerical order."""
    return row["site"], row["model"] != GLOBAL, row["model"].zfill(9)
