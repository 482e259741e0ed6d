"""The data checks of a study's site, in a form that may leave the site."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fedgauge.assessment.checks.codes import MEANINGS
from fedgauge.assessment.checks.comparison import Comparison, weighed
from fedgauge.assessment.checks.profile import Profile
from fedgauge.assessment.checks.reference import Reference
from fedgauge.disclosure.declarations import declares
from fedgauge.estimators.risk.source import RiskSummary
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.inputs.tables.schema import TableSchema
from fedgauge.messages import Message, Severity, worst_first
from fedgauge.records import FloatArray, Record

if TYPE_CHECKING:  # The small install has no image library.
    from fedgauge.inputs.images.schema import ImageSchema
    from fedgauge.inputs.images.traits import ImageTraits


def _has_a_known_code(check: "SiteCheck", min_cell: int) -> str | None:
    return None if check.code in MEANINGS else "its code is not that of a data check"


@declares(
    "The kind and severity of a fault that the data checks found, and the columns that have it.",
    _has_a_known_code,
)
class SiteCheck(Record):
    """What one data check found at a site, without any value, count or file name."""

    code: str
    columns: list[str]
    severity: Severity

    def message(self) -> Message:
        """Word it for a report, or for the `checks` of a cohort."""
        where = f" ({', '.join(self.columns)})" if self.columns else ""
        return Message(
            self.code, f"{MEANINGS[self.code]}{where}.", self.severity, tuple(self.columns)
        )


def check_site(
    schema: "TableSchema | ImageSchema",
    cases: "FloatArray | ImageTraits",
    summary: RiskSummary | None,
    cell: int,
    knows_enough_sites: bool = False,
) -> list[SiteCheck]:
    """Run the checks of `fedgauge assess` at a site of a study. They are given no label.

    Parameters
    ----------
    schema : TableSchema or ImageSchema
        The federation's.
    cases : ndarray of shape (n_rows, n_inputs), or ImageTraits
        The site's encoded predictors, or the traits of its images.
    summary : RiskSummary or None
        The release's. Images need none.
    cell : int
        The number of cases that make `min_cell` patients. What fewer cases show is left out.
    knows_enough_sites : bool
        Whether the release can pass a site without labels, on evidence that `summary` leaves out.

    Returns
    -------
    list of SiteCheck
        Worst first.
    """
    if isinstance(schema, TableSchema):
        assert isinstance(cases, np.ndarray) and summary is not None
        reference = Reference.of_release(schema, summary, fewest=cell)
        if knows_enough_sites:
            reference = replace(reference, can_pass_without_labels=True)
        comparison = Comparison(
            Profile.of(schema, cases), reference, np.full(len(cases), UNLABELLED)
        )
        found = worst_first(weighed(comparison.messages(), reference, has_labels=False))
    else:
        from fedgauge.assessment.checks.images import ImageChecks

        assert not isinstance(cases, np.ndarray)
        checks = ImageChecks(cases, [""] * len(cases.readable), schema)
        found = [*checks.unreadable(), *checks.run(np.full(cases.n, UNLABELLED))]
        # A message that lists no files is about the whole set only if it is a problem.
        found = [m for m in found if len(m.files) >= cell or (m.is_problem and not m.files)]
    return [SiteCheck(code=m.code, columns=list(m.columns), severity=m.severity) for m in found]
