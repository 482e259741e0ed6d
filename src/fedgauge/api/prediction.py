"""Using a release's model on a site's cases."""

import logging
from collections.abc import Sequence
from os import PathLike

import numpy as np
import pandas as pd

from fedgauge.api.prediction_rows import one_row_each
from fedgauge.api.site import SiteData
from fedgauge.assessment.checks.overruling import overruled
from fedgauge.assessment.export import part_of
from fedgauge.assessment.options import Options, as_names, as_text
from fedgauge.errors import needing_full_install
from fedgauge.inputs.account import log_account
from fedgauge.inputs.cases.base import Data
from fedgauge.inputs.splits import UNLABELLED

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
        read, its results are missing values, and a last column ``reason`` says why.

    Examples
    --------
    >>> list(fedgauge.predict("release", "patients.csv", id_column="id"))
    ['id', 'risk', 'flagged']
    """
    options = Options(
        read_labels=False,
        threshold=threshold,
        id_column=id_column,
        site=as_text(site),
        network=network,
        encoding=encoding,
        sheet=sheet,
        positive_class=as_text(positive_class),
        accept=as_names(accept),
        score_column=score_column,
        query=query,
    )
    opened = SiteData.open(release, data, options)
    log_account(opened.cases.name, opened.cases.account)
    # With `site`, a list of images holds other sites' rows, which must not come back.
    frame = data if isinstance(data, pd.DataFrame) and site is None else None
    predictions, warnings = predictions_of(opened, frame)
    for warning in warnings:
        logger.warning(warning)
    return predictions


def predictions_of(
    opened: SiteData, frame: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Run the data checks and the model.

    Parameters
    ----------
    opened : SiteData
    frame : DataFrame, optional
        The input, if it was a DataFrame. Even its blank rows then get a row of results.

    Returns
    -------
    predictions : DataFrame
        As `predict` returns them.
    warnings : list of str
        One for each data problem that was not accepted.
    """
    cases = opened.cases
    part = part_of(opened.request(), opened.checks, np.arange(len(cases)))
    checks = list(part.left_out)
    if len(part.rows):
        checks += part.data.run(np.full(len(part.rows), UNLABELLED))
    checks = [*opened.about_file(), *overruled(checks, opened.options.accept, part.data.kinds)]
    warnings = [f"Do not rely on these predictions. {own.text}" for own in checks if own.is_problem]
    of_cases = opened.predictor.predictions(cases)
    return one_row_each(cases, of_cases, opened.release.card.from_scores, frame), warnings
