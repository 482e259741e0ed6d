"""Using a release's model on a site's cases."""

import logging
from collections.abc import Sequence
from os import PathLike

import pandas as pd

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
        The id; then ``risk`` and ``flagged``, or ``predicted`` and each ``probability_CLASS``.

    Examples
    --------
    >>> list(fedgauge.predict("release", "patients.csv", id_column="id"))
    ['id', 'risk', 'flagged']
    """
    options = Options.of(locals(), read_labels=False)
    opened = SiteData.open(release, data, options)
    log_account(opened.cases.name, opened.cases.account)
    predictions, warnings = predictions_of(opened, as_names(accept))
    for warning in warnings:
        logger.warning(warning)
    return predictions


def predictions_of(opened: SiteData, accepted: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    checks = checks_by_group(opened.checks(), {}, accepted)
    cases, predictions = opened.cases, opened.predictor.predictions(opened.cases)
    predictions.insert(0, cases.id_name, cases.ids.to_numpy(), allow_duplicates=True)
    problems = (check.message for check in checks if check.severity == "problem")
    return predictions, [f"Do not rely on these predictions. {text}" for text in problems]
