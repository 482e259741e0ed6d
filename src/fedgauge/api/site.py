"""Opening a release on a site's data: the start of `assess`, `sample` and `predict`."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

import pandas as pd

from fedgauge.assessment.checks.check import Check, DataChecks
from fedgauge.assessment.checks.left_out import AccountedChecks
from fedgauge.assessment.checks.tables import TableChecks
from fedgauge.assessment.options import Options
from fedgauge.errors import InputError
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.cases.base import Cases, Data
from fedgauge.inputs.cases.tables import TableCases
from fedgauge.release.folder import Release
from fedgauge.release.predictor import Predictor, open_predictor


@dataclass(frozen=True)
class SiteData:
    release: Release
    predictor: Predictor
    cases: Cases

    @classmethod
    def open(cls, path: str | PathLike[str], data: Data, options: Options) -> Self:
        release = Release.open(Path(path))
        if not isinstance(data, str | PathLike | pd.DataFrame):
            raise InputError(f"The data must be a path or a DataFrame, not {type(data).__name__}.")
        predictor = open_predictor(release, options.threshold, options.network)
        given = data if isinstance(data, pd.DataFrame) else Path(data)
        return cls(release, predictor, predictor.read(given, options))

    def checks(self) -> DataChecks:
        cases = self.cases
        return AccountedChecks(self._own_checks(), cases.account, cases.table.encoding_hint)

    def unreadable(self) -> list[Check]:
        """The files that belong to no group or period, since they are no cases."""
        if isinstance(self.cases, TableCases):
            return []
        return [check for check in self._own_checks().run() if check.kind == "unreadable"]

    def _own_checks(self) -> DataChecks:
        cases, summary = self.cases, self.predictor.summary
        if isinstance(cases, TableCases) and isinstance(summary, RiskSummary):
            ids = cases.ids if cases.has_ids else None
            return TableChecks(cases.table, cases.encoded, cases.schema, summary, ids)
        from fedgauge.assessment.checks.images import ImageChecks
        from fedgauge.inputs.cases.images import ImageCases

        assert isinstance(cases, ImageCases)
        return ImageChecks(cases.traits, cases.files, cases.schema)
