"""Using a release's model on a site's cases."""

import logging
from collections.abc import Sequence
from os import PathLike

import numpy as np
import pandas as pd

from fedgauge.api.opening import open_release
from fedgauge.api.prediction_rows import one_row_each
from fedgauge.api.site import SiteData
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.options import Options, Threshold
from fedgauge.assessment.part import usable
from fedgauge.errors import needing_full_install
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.base import Data
from fedgauge.inputs.splits import UNLABELLED
from fedgauge.messages import Message

logger = logging.getLogger(__name__)


@needing_full_install()
def predict(
    release: str | PathLike[str],
    data: Data,
    *,
    threshold: Threshold | None = None,
    id_column: str | None = None,
    site: str | None = None,
    network: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    positive_class: str | None = None,
    accept: str | Sequence[str] | None = None,
    score_column: str | None = None,
    query: str | None = None,
) -> pd.DataFrame:
    """Give each case's risk and decision, or its class. A data problem is logged.

    The arguments are those of `assess`.

    Returns
    -------
    pandas.DataFrame
        One row for each input row or image, in order. It has the id; then ``risk`` and
        ``flagged``, or ``predicted`` and each ``probability_CLASS``. If some input could not be
        read, its results are missing values, and a last column ``reason`` says why. Images also
        get ``disagreement`` and ``novelty``. Findings get ``risk_NAME`` and ``flagged_NAME``.

    Examples
    --------
    >>> list(fedgauge.predict("release", "patients.csv", id_column="id"))
    ['id', 'risk', 'flagged']
    """
    options = Options.of(
        read_labels=False,
        threshold=threshold,
        id_column=id_column,
        site=site,
        network=network,
        encoding=encoding,
        sheet=sheet,
        positive_class=positive_class,
        accept=accept,
        score_column=score_column,
        query=query,
    )
    opened = open_release(release, data, options)
    log_account(opened[0].cases.name, opened[0].cases.account)
    # With `site`, a list of images holds other sites' rows, which must not come back.
    frame = data if isinstance(data, pd.DataFrame) and site is None else None
    predictions, warnings = predictions_of(opened, frame)
    for warning in warnings:
        logger.warning(warning)
    return predictions


def predictions_of(
    opened: Sequence[SiteData], frame: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Run the data checks and the model.

    Parameters
    ----------
    opened : sequence of SiteData
        The model, or each of its findings.
    frame : DataFrame, optional
        The input, if it was a DataFrame. Even its blank rows then get a row of results.

    Returns
    -------
    predictions : DataFrame
        As `predict` returns them.
    warnings : list of str
        One for each data problem that was not accepted.
    """
    problems = [problem.text for own in opened for problem in _problems(own)]
    warnings = [f"Do not rely on these predictions. {text}" for text in dict.fromkeys(problems)]
    first = opened[0]
    if not first.options.finding:
        of_cases = first.predictor.predictions(first.cases)
    else:
        columns: dict[str, pd.Series] = {}
        for own in opened:
            found = own.predictor.predictions(own.cases)
            flagged = found.flagged.astype("Int64").where(found.risk.notna())
            name = own.options.finding
            columns |= {f"risk_{name}": found.risk, f"flagged_{name}": flagged}
        of_cases = pd.DataFrame(columns)
    return one_row_each(first.cases, of_cases, first.card.from_scores, frame), warnings


def _problems(opened: SiteData) -> list[Message]:
    opened.request()  # which checks the options
    rows, data, checks = usable(opened.checks, np.arange(len(opened.cases)), len(opened.cases))
    if len(rows):
        checks = [*checks, *data.run(np.full(len(rows), UNLABELLED))]
    checks = [*opened.about_file(), *overruled(checks, opened.options.accept)]
    return [check for check in checks if check.is_problem]
