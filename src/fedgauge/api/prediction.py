"""Using a release's model on a site's cases."""

import logging
from collections.abc import Sequence
from os import PathLike

import pandas as pd

from fedgauge.api.prediction_rows import one_row_each
from fedgauge.api.site import SiteData
from fedgauge.assessment.checks.site import checks_by_group
from fedgauge.assessment.options import Options, as_names
from fedgauge.errors import needing_full_install
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.base import Data

logger = logging.getLogger(__name__)


@needing_full_install()
def predict(
    release: str | PathLike[str],
    data: Data,
    *,
    threshold: float | None = None,
    id_column: str | None = None,
    site: str | None = None,
    network: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    positive_class: str | None = None,
    accept: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Give each case's calibrated risk and decision, or its class. A data problem is logged.

    The arguments are those of `assess`.

    Returns
    -------
    pandas.DataFrame
        One row for each input row or image, in order. It has the id; then ``risk`` and
        ``flagged``, or ``predicted`` and each ``probability_CLASS``. If some input could not be
        read, its results are missing values, and a last column ``reason`` says why.

    Examples
    --------
    >>> list(fedgauge.predict("release", "patients.csv", id_column="id"))
    ['id', 'risk', 'flagged']
    """
    options = Options.of(locals(), read_labels=False)
    opened = SiteData.open(release, data, options)
    log_account(opened.cases.name, opened.cases.account)
    # With `site`, a list of images holds other sites' rows, which must not come back.
    frame = data if isinstance(data, pd.DataFrame) and site is None else None
    predictions, warnings = predictions_of(opened, as_names(accept), frame)
    for warning in warnings:
        logger.warning(warning)
    return predictions


def predictions_of(
    opened: SiteData, accepted: Sequence[str], frame: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Run the data checks and the model.

    Parameters
    ----------
    opened : SiteData
    accepted : sequence of str
        The data problems that the user has accepted.
    frame : DataFrame, optional
        The input, if it was a DataFrame. Even its blank rows then get a row of results.

    Returns
    -------
    predictions : DataFrame
        As `predict` returns them.
    warnings : list of str
        One for each data problem that was not accepted.
    """
    checks = checks_by_group(opened.checks(), {}, accepted)
    problems = [check.message for check in checks if check.severity == "problem"]
    of_cases = opened.predictor.predictions(opened.cases)
    predictions = one_row_each(opened.cases, of_cases, opened.release.card.from_scores, frame)
    return predictions, [f"Do not rely on these predictions. {text}" for text in problems]
