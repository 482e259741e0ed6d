"""One model and a site's cases as that model reads them: the steps that every command shares."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedgauge.assessment.checks.check import DataChecks
from fedgauge.assessment.checks.choice import checks_for
from fedgauge.assessment.checks.codes import UNUSABLE
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.export import ScoredExport
from fedgauge.assessment.findings import assess_part
from fedgauge.assessment.options import Options
from fedgauge.assessment.part import Part
from fedgauge.assessment.request import Request
from fedgauge.assessment.several import Assessed
from fedgauge.errors import InputError
from fedgauge.estimators.labels_only import NoSource
from fedgauge.inputs.cases.base import Cases, Data
from fedgauge.inputs.cases.tables import TableCases
from fedgauge.messages import Message
from fedgauge.parameters import Study
from fedgauge.release.folder import Release
from fedgauge.release.model_card import ModelCard
from fedgauge.release.own_scores import OwnScore, at_threshold
from fedgauge.release.predictor import Predictor
from fedgauge.release.score_column import ScoreSummary
from fedgauge.scores import RiskScores, Scores


@dataclass(frozen=True)
class SiteData:
    """A model, or one finding of a model, with a site's cases. `opening.py` makes these.

    Attributes
    ----------
    release : Release or None
        None for a table of scores or a predictions file, whose `card` is then a stand-in.
    """

    card: ModelCard
    predictor: Predictor
    cases: Cases
    options: Options
    release: Release | None = None

    @cached_property
    def checks(self) -> DataChecks:
        """The data checks of all the cases."""
        return checks_for(self.cases, self.predictor.summary)

    @cached_property
    def scores(self) -> Scores:
        """The model's scores on every case."""
        return self.predictor.scores(self.cases)

    def about_file(self) -> list[Message]:
        """What the reader left out or reinterpreted. This belongs to no subgroup or period."""
        found = [*self.cases.account, *self.checks.unreadable()]
        return overruled(found, self.options.accept)

    def request(self, sheet: Data | None = None) -> Request:
        """Check the user's options, and any `sheet` of labels, against the cases."""
        outcome = self.predictor.outcome(self.cases, self.options)
        request = Request.of(self.card, self.cases, outcome, self.options, sheet)
        for wanted in request.minimums.values():
            if self.lacks_threshold and wanted.metric.uses_threshold:
                raise InputError(
                    f"A minimum for {wanted.metric.name} needs the score at which patients are "
                    "flagged. Give it with --threshold."
                )
        return request

    @property
    def lacks_threshold(self) -> bool:
        """Whether the model has no release, and the user has not said where it flags."""
        return isinstance(self.predictor, OwnScore) and self.predictor.threshold is None

    def scored(self, request: Request) -> ScoredExport:
        """Run the model on every case."""
        return ScoredExport(request, self.checks, self.scores, self.predictor.summary)

    def whole(self, export: ScoredExport) -> Part:
        """All the rows that the model can be used on.

        Raises `InputError` if there are none, or if the labels would give a biased result.
        """
        cases = self.cases
        part = export.part(np.arange(len(cases)))
        if not len(part.rows):
            column = part.left_out[0].columns[0]
            raise InputError(
                f'{cases.table.source}: column "{column}" holds no score. Check the export.'
            )
        if part.label_status == "not_random":
            raise InputError(
                f"{cases.name}: {part.labels.known.sum()} of {len(part.rows)} cases have labels, "
                "and they are not the cases that fedgauge sample draws. Labels that happen to "
                "exist are usually the sickest patients', and would mislead. Label the drawn cases "
                "from the top down, and keep all the sheet's columns. If these really are a random "
                "sample, add --labels-are-random."
            )
        if isinstance(cases, TableCases) and cases.horizon:
            cases.horizon.require_reached(part.labels, cases.name)
        return part

    def refuse_unusable_scores(self, checks: list[Message]) -> None:
        """Raise `InputError` if the file's score is constant, reversed or on another scale."""
        if isinstance(self.predictor.summary, ScoreSummary) and not self.options.finding:
            for check in checks:
                if check.is_problem and check.code in UNUSABLE:
                    raise InputError(f"{self.cases.table.source}: {check.text}")

    def prepared(self, sheet: Data | None) -> tuple[ScoredExport, Part]:
        """The scored cases with their labels, at the threshold that they are to be judged at."""
        export = self.scored(self.request(sheet))
        part = self.whole(export)
        if isinstance(export.summary, NoSource) and not self.options.finding:
            self._require_labels(part)
        if self.lacks_threshold:
            export = _at_target_sensitivity(export, part)
        return export, part

    def assessed(self, sheet: Data | None, with_details: bool = True) -> Assessed:
        """Judge the model on the whole file, and on each subgroup."""
        export, part = self.prepared(sheet)
        request = export.request
        cohort = export.cohort(request.site_name, part, request.prior)
        self.refuse_unusable_scores(cohort.checks)
        cohort = replace(cohort, checks=[*self.about_file(), *cohort.checks])
        earlier = {"": export.release_evidence}
        findings = assess_part(export, part, cohort, earlier, with_details=with_details)
        return Assessed(request, findings, part.data.differences())

    def _require_labels(self, part: Part) -> None:
        if not part.labels.known.any():
            raise InputError(
                f'{self.cases.name}: has no outcomes in a column "{self.cases.label_name}". Name '
                "their column with --label-column, or give a filled-in sheet with --labels. "
                "fedgauge sample draws the patients to label."
            )


def _at_target_sensitivity(export: ScoredExport, part: Part) -> ScoredExport:
    """Without a stated threshold, flag at the score that finds 80% of the labelled events."""
    target, labels, _ = export.judged(part, None)
    sample = target.outcome.sample(target.scores.decisions(0), labels, target.patients)
    is_event = sample.events == 1
    scores = export.scores
    if not is_event.any() or not isinstance(scores, RiskScores):
        return export
    assert sample.decisions.ranking is not None
    threshold = np.quantile(
        sample.decisions.ranking[is_event],
        1 - Study().ehr.target_sensitivity + 1e-9,
        weights=None if sample.weights is None else sample.weights[is_event],
        method="inverted_cdf",
    )
    return replace(export, scores=at_threshold(scores, float(threshold)))
