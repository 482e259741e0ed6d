"""The model card: what a release is for, who trained it, how well it did, and its limits."""

import math
import re
from typing import Literal

from fedgauge.disclosure.declarations import declares, no_small_cell
from fedgauge.inputs.cases.per_patient import WORDING
from fedgauge.messages import stated_threshold
from fedgauge.outcomes.base import OutcomeType
from fedgauge.outcomes.reading import ModelOutputs
from fedgauge.outcomes.registry import outcome_of
from fedgauge.parameters.groups import Purpose
from fedgauge.plans.options import Plan
from fedgauge.plans.reading import with_defaults
from fedgauge.records import Json, Number, Record

ModelKind = Literal["trees", "logistic", "network", "score", "class_scores"]
"""A release holds its model, or it reads a score, or one for each class, from a table."""

LIMITS = (
    "Without labels, nothing can show that the same records or images lead to other outcomes at a "
    "site, as when treatment differs or the outcome is defined differently.",
    "An interval is meant to hold the truth only as often as its confidence level says. The rest "
    "of the time it will not.",
    "An estimate holds for patients like those assessed, recorded in the same way. Assess again "
    "when equipment, coding or referrals change.",
    "Good performance does not show that using the model helps patients. That needs clinical "
    "review.",
)
_NOISE = (
    "A dash marks a figure that would give away a few patients' outcomes. The last row includes "
    "those figures, with noise added, so it is less precise if there are many dashes."
)
_RANDOM_CLIENT = re.compile(r"client-\d+")  # as a study names the parts of images that it pooled


declares("The intended use, as the model's owner typed it.")(Purpose)

_NOISY_TABLES = (
    "Each count has its own noise, so the cases measured can exceed all cases. A dash, or a site "
    "that is not listed, means that the noise hid the figures: the model is not measured there"
)


def finding_folder(number: int) -> str:
    """Where a multi-label release keeps the release of a finding. Names stay out of paths."""
    return f"findings/{number + 1}"


@declares(
    "Each listed site's name, size and measured metrics.",
    no_small_cell("n", "n_measured"),
)
class SiteRecord(Record):
    """A site's size and the model's performance there.

    Attributes
    ----------
    federated : bool
        Whether it helped to train the model. It is then measured on its test rows only.
    n, n_measured : int
        Its number of cases, and the number that `measured` rests on, if that was recorded.
    """

    name: str
    federated: bool
    n: int
    n_measured: int | None = None
    measured: dict[str, Number]


@declares(
    "The model's task, threshold, default minimums and limits. For a time-to-event outcome, the "
    "horizon and a rounded summary of the length of follow-up. A logistic regression's "
    "coefficients, and a private study's guarantee. An early-warning score's options."
)
class ModelCard(Record):
    """A release's card.json.

    Attributes
    ----------
    model_kind : {"trees", "logistic", "network", "score", "class_scores"}
        What gives a case its scores, and so which predictor opens the release.
    outcome_type, outcome_settings : str and dict
        The `name` of the outcome's type, and what its `settings_to_store` gave. The type is None
        only in the stand-in for a model that has no release.
    score_scale : {"probability", "percent", "points"} or None
        How the validation table gave a vendor's scores. The thresholds here are never in percent.
    minimum : dict
        The default minimums, as `parse_minimum` reads them.
    threshold, score_threshold : float or None
        The risk at which a patient is flagged and, for a vendor's score, the score.
    tested : SiteRecord or None
        The figures on the test rows of all the federation's sites together, for a table.
    left_out : list of SiteRecord
        Each federation site's figures for a model that the other sites trained.
    coefficients : list of (str, float)
        Each term of a logistic regression, with its coefficient.
    guarantee : list of str
        The paragraphs that state a private study's guarantee of differential privacy.
    cautions : list of str
        Limits of this release, beyond `LIMITS`.
    objections : list of (str, str)
        The code and text of each reason why only a site's own labels can show it to be suitable.
    parent, recalibration : str or None
        The id of the release that was recalibrated to make this one, and how that was done.
    per_patient : str or None
        How a patient's rows were combined in the validation data, if they were.
    findings : list of str
        Of a multi-label model. Each finding has a release of its own, within this one.
    """

    model_kind: ModelKind
    outcome_type: str | None
    outcome_settings: Json = {}
    score_scale: Literal["probability", "percent", "points"] | None = None
    task: str
    model: str
    seed: int
    simulated: bool
    min_cell: int
    minimum: dict[str, float | str]
    threshold: float | None = None
    score_threshold: float | None = None
    positive_class: str | None = None
    sites: list[SiteRecord]
    tested: SiteRecord | None = None
    left_out: list[SiteRecord] = []
    coefficients: list[tuple[str, float]] = []
    guarantee: list[str] = []
    cautions: list[str] = []
    objections: list[tuple[str, str]] = []
    purpose: Purpose = Purpose()
    parent: str | None = None
    recalibration: str | None = None
    per_patient: str | None = None
    findings: list[str] = []

    @property
    def from_scores(self) -> bool:
        """Whether the model is a vendor's. Its one federated site is then the validation table."""
        return self.model_kind in ("score", "class_scores")

    @property
    def is_classifier(self) -> bool:
        """Whether the model gives a score for each class, and not one risk."""
        return self.model_kind in ("network", "class_scores")

    @property
    def has_random_clients(self) -> bool:
        """Whether the model was trained on random parts of one data set, which are not sites."""
        names = [site.name for site in self.sites if site.federated]
        return self.is_classifier and bool(names) and all(map(_RANDOM_CLIENT.fullmatch, names))

    def threshold_for(self, positive: str | None) -> float | None:
        """A classifier's threshold, if it was set for this `positive` class."""
        return self.threshold if positive == self.positive_class else None

    def purpose_lines(self, time_frame: str | None) -> dict[str, str | None]:
        """The purpose under its headings. The outcome's `time_frame` joins the maker's words."""
        stated = dict.fromkeys(filter(None, [self.purpose.time_horizon, time_frame]))
        return self.purpose.model_copy(update={"time_horizon": "; ".join(stated) or None}).lines()

    @property
    def options(self) -> Json:
        """The options that later commands take from this release, unless the user gives others."""
        return dict(self.outcome_settings.get("options", {}))

    def outcome_with_settings(self) -> OutcomeType | None:
        """The outcome's type, if the release stores any settings of it, such as a horizon."""
        if not self.outcome_settings:
            return None
        stored = ModelOutputs(
            outcome_type=self.outcome_type, outcome_settings=self.outcome_settings
        )
        return outcome_of(stored, with_defaults(Plan(per_patient=self.per_patient), self.options))

    def markdown(self) -> str:
        """The card for people to read: MODEL_CARD.md."""
        lines = ["# Model card", ""]
        if self.simulated:
            lines += ["**Made from simulated data. Not for use on patients.**", ""]
        for _, text in self.objections:
            lines += [f"**Warning:** {_escaped(text)}", ""]
        if self.objections:
            lines += ["Only a hospital's own labels can show that this model suits it.", ""]
        lines += [f"- {_escaped(fact)}" for fact in self._facts()]
        if self.findings:
            lines += ["", "## Findings", ""]
            for number, name in enumerate(self.findings):
                lines.append(f"- [{_escaped(name)}]({finding_folder(number)}/MODEL_CARD.md)")
        elif self.from_scores:
            lines += self._table("Validation", "Data", federated=True)
            lines += self._table("Known sites", "Site", federated=False)
        else:
            if self.has_random_clients:
                title = "Random parts of the training data, on their test cases"
                lines += self._table(title, "Part", federated=True)
            else:
                lines += self._table("Federation sites, on their test rows", "Site", federated=True)
            if self.tested and not self.guarantee:
                lines += ["", _NOISE]
            title = "Each federation site, with a model that the others trained"
            lines += self._table(title, "Site", federated=True, sites=self.left_out)
            lines += self._table("Labelled outside sites", "Site", federated=False)
        if self.coefficients:
            lines += ["", "## Coefficients", "", "| Term | Log odds |", "| --- | --- |"]
            lines += [f"| {_escaped(term)} | {value:.6g} |" for term, value in self.coefficients]
        if self.guarantee:
            lines += ["", "## Differential privacy"]
            lines += [line for text in self.guarantee for line in ("", _escaped(text))]
        limits = [*self.cautions, *LIMITS]
        lines += ["", "## Limits", "", *(f"- {_escaped(text)}" for text in limits)]
        return "\n".join(lines) + "\n"

    def _facts(self) -> list[str]:
        facts = [f"Task: {self.task}", f"Model: {self.model}"]
        outcome = self.outcome_with_settings()
        purpose = self.purpose_lines(outcome.time_frame if outcome else None)
        facts += [f"{name}: {text or 'not stated'}" for name, text in purpose.items()]
        if self.recalibration:
            facts.append(f"{self.recalibration} The figures are of its parent, {self.parent}.")
        if self.score_scale is not None:
            facts.append(f"Scale of the score: {self.score_scale}")
        if self.score_threshold is not None:
            score = stated_threshold(self.score_threshold, self.score_scale == "percent")
            facts.append(f"Threshold: a patient is flagged at a score of {score} or more")
        elif self.threshold is not None:
            risk = stated_threshold(self.threshold)
            facts.append(f"Threshold: a patient is flagged at a risk of {risk} or more")
        if self.per_patient:
            facts.append(f"Judged on each patient's {WORDING[self.per_patient]}")
        if self.positive_class is not None:
            facts.append(f"Positive class: {self.positive_class}")
        minimum = ", ".join(f"{metric} {value}" for metric, value in self.minimum.items())
        protection = f"describes at least {self.min_cell} patients"
        if self.guarantee:
            protection = "that the study gave comes from sums with added noise, as do its counts"
        return [
            *facts,
            f"Default minimum: {minimum}",
            *([] if self.from_scores else [f"The study's random seed: {self.seed}"]),
            f"Every figure here and in source.json {protection}",
            *([_NOISY_TABLES] if self.guarantee else []),
        ]

    def _table(
        self, title: str, heading: str, federated: bool, sites: list[SiteRecord] | None = None
    ) -> list[str]:
        metrics = ["auc", "sensitivity", "specificity"]
        if self.is_classifier:
            metrics = ["accuracy", "balanced_accuracy"]
        rows = []
        for site in [*self.sites, *filter(None, [self.tested])] if sites is None else sites:
            if site.federated == federated:
                values = [site.measured.get(metric, math.nan) for metric in metrics]
                figures = ["–" if math.isnan(value) else f"{value:.3f}" for value in values]
                rows.append(
                    [_escaped(site.name), str(site.n), str(site.n_measured or "–"), *figures]
                )
        if not rows:
            return []
        header = [heading, "All patients", "Patients behind the figures", *metrics]
        cells = [header, ["---"] * len(header), *rows]
        return ["", f"## {title}", "", *(f"| {' | '.join(row)} |" for row in cells)]


def _escaped(text: str) -> str:
    """Users' text on one line, with nothing that Markdown or HTML would interpret."""
    plain = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    printable = "".join(character if character.isprintable() else "?" for character in plain)
    return re.sub(r"([\\`*_\[\]|])", r"\\\1", printable)
