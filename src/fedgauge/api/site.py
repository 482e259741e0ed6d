"""Opening a release on a site's data, which is how every command that takes both begins."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from fedgauge.assessment.checks.check import DataChecks
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.checks.scores import UNUSABLE
from fedgauge.assessment.checks.tables import TableChecks
from fedgauge.assessment.export import Part, ScoredExport, part_of
from fedgauge.assessment.options import Options
from fedgauge.assessment.request import Request
from fedgauge.errors import InputError
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.cases.base import Cases, Data, require_data
from fedgauge.inputs.cases.tables import TableCases
from fedgauge.messages import Message
from fedgauge.release.folder import Release
from fedgauge.release.predictor import Predictor, open_predictor
from fedgauge.release.score_column import ScorePredictor


@dataclass(frozen=True)
class SiteData:
    """A release with its model loaded, and a site's cases as that model reads them."""

    release: Release
    predictor: Predictor
    cases: Cases
    options: Options

    @classmethod
    def open(cls, path: str | PathLike[str], data: Data, options: Options) -> Self:
        """Verify the release in the folder `path`, and read `data` against its schema."""
        release = Release.open(Path(path))
        require_data(data)
        predictor = open_predictor(release, options.threshold, options.network)
        return cls(release, predictor, predictor.read(data, options), options)

    @cached_property
    def checks(self) -> DataChecks:
        """The data checks of all the cases."""
        cases = self.cases
        predictor = self.predictor
        if isinstance(cases, TableCases) and isinstance(predictor.summary, RiskSummary):
            scores = (
                predictor.given_scores(cases) if isinstance(predictor, ScorePredictor) else None
            )
            return TableChecks(cases.table, cases.encoded, cases.schema, predictor.summary, scores)
        # The small install has no image library.
        from fedgauge.assessment.checks.images import ImageChecks
        from fedgauge.inputs.cases.images import ImageCases

        assert isinstance(cases, ImageCases)
        return ImageChecks(cases.traits, cases.files, cases.schema)

    def about_file(self) -> list[Message]:
        """What the reader left out or reinterpreted. This belongs to no subgroup or period."""
        found = [*self.cases.account, *self.checks.unreadable()]
        return overruled(found, self.options.accept, self.checks.kinds)

    def request(self, sheet: Data | None = None) -> Request:
        """Check the user's options, and any `sheet` of labels, against the cases."""
        outcome = self.predictor.outcome(self.cases)
        return Request.of(self.release.card, self.cases, outcome, self.options, sheet)

    def whole(self, request: Request) -> Part:
        """All the rows that the model can be used on.

        Raises `InputError` if there are none, or if the labels would give a biased result.
        """
        part = part_of(request, self.checks, np.arange(len(self.cases)))
        if not len(part.rows):
            column = part.left_out[0].columns[0]
            raise InputError(
                f'{self.cases.table.source}: column "{column}" holds no score. Check the export.'
            )
        if part.label_status == "not_random":
            known = int((request.labels[part.rows] >= 0).sum())
            raise InputError(
                f"{self.cases.name}: {known} of {len(part.rows)} cases have labels, and they are "
                "not the cases that fedgauge sample draws. Labels that happen to exist are usually "
                "the sickest patients', and would mislead. Label the drawn cases from the top down "
                "(with the same --id-column), or add --labels-are-random if these really are a "
                "random sample."
            )
        return part

    def scored(self, request: Request) -> ScoredExport:
        """Run the model on every case."""
        scores = self.predictor.scores(self.cases)
        return ScoredExport(request, self.checks, scores, self.predictor.summary)

    def refuse_unusable_scores(self, checks: list[Message]) -> None:
        """Raise `InputError` if the file's score is constant, reversed or on another scale."""
        for check in checks:
            if check.is_problem and check.code in UNUSABLE and self.release.card.from_scores:
                raise InputError(f"{self.cases.table.source}: {check.text}")
