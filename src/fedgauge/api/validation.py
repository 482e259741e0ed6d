"""Validating and comparing models on a site's own labels, with no release."""

from fedgauge.api.assessment import Assessment, assessment_of, require_report_path
from fedgauge.api.keywords import command
from fedgauge.api.opening import open_scores
from fedgauge.api.pooling import Network
from fedgauge.inputs.cases.reading import Data
from fedgauge.plans.options import Plan


@command("validate")
def validate(data: Data, *, plan: Plan) -> Assessment | Network:
    """Judge one or more models by their scores and this site's outcomes. It needs no release.

    Later models are compared with the first, on the rows that all of them scored. Without a
    `threshold`, the report uses the score that finds 80% of the events here, and no minimum may
    depend on it.

    Parameters
    ----------
    data : path, URL or pandas.DataFrame
        The scores, with their outcomes unless `labels` is given.

    Returns
    -------
    Assessment or Network
        The latter with a `site_column`.
        With several models, its `verdict` is the least favourable of their `verdicts`.

    Examples
    --------
    >>> import pandas as pd
    >>> points = np.arange(400) % 20
    >>> rows = pd.DataFrame({"score": points, "label": np.arange(400) % 23 < points})
    >>> fedgauge.validate(rows, minimum={"auc": 0.7}).verdict
    'suitable'
    """
    require_report_path(plan, data)
    return assessment_of(open_scores(data, plan))
