"""Making a release from anyone's scores."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from fedgauge.api.validation_tables import contents_from_scores
from fedgauge.assessment.options import LabelValues, Options, Threshold
from fedgauge.errors import InputError, needing_full_install
from fedgauge.inputs.cases.base import Data, require_data
from fedgauge.metrics.minimums import Minimum
from fedgauge.parameters import Study
from fedgauge.release.folder import Release
from fedgauge.release.model_card import ModelCard
from fedgauge.store.overwriting import require_free_folder


@needing_full_install()
def make_release(
    validation: Data,
    output: str | PathLike[str],
    *,
    score_column: str = "score",
    label_column: str = "label",
    site_column: str | None = None,
    id_column: str | None = None,
    threshold: Threshold | None = None,
    minimum: Minimum | None = None,
    intended_use: str | None = None,
    outcome: str | None = None,
    time_horizon: str | None = None,
    population: str | None = None,
    contact: str | None = None,
    min_cell: int = 10,
    simulated: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    query: str | None = None,
    positive_label: LabelValues | None = None,
    negative_label: LabelValues | None = None,
    positive_class: str | None = None,
    per_patient: str | None = None,
    horizon: float | None = None,
    time_column: str | None = None,
    event_column: str | None = None,
    accept: str | Sequence[str] | None = None,
    force: bool = False,
) -> Path:
    """Make a release of any model from its scores. The release holds only aggregates.

    Parameters
    ----------
    validation : path, URL or pandas.DataFrame
        Patients that the model was not fitted on. Columns with no role serve the data checks.
    output : path
        The release's folder. One that is there already is moved to ``earlier_releases``.
    score_column, label_column, site_column, id_column : str
        The score is a risk or any number that rises with it. Sites show how results vary.
        For classes or findings, the first two are the prefixes of the columns.
    threshold : float, optional
        The score at which a patient is flagged. By default it gives a sensitivity of 80%.
    minimum : mapping, str or sequence of str, optional
        What the model must reach at a site. By default an AUC of 0.7.
    intended_use, outcome, time_horizon, population, contact : str, optional
        For the model card and the report, which show any that is not given as missing.
    min_cell : int, default 10
        The fewest patients behind any stored figure.
    horizon, time_column, event_column : float, str and str, optional
        For a time-to-event outcome: the time by which the score predicts the event, and the
        columns of the follow-up time ("time") and of whether it ended in the event ("event").
    encoding, sheet, query, positive_label, negative_label, positive_class, per_patient, accept
        As for `assess`.
    force : bool, default False
        Take the place of a folder that this function did not write.

    Returns
    -------
    pathlib.Path
        The release's folder.

    Examples
    --------
    >>> import pandas as pd
    >>> points = np.arange(400) % 20
    >>> rows = pd.DataFrame({"score": points, "label": np.arange(400) % 23 < points})
    >>> fedgauge.assess(fedgauge.make_release(rows, "points"), rows[["score"]]).estimates.n[0]
    np.int64(400)
    """
    require_data(validation)
    options = Options.of(
        score_column=score_column,
        label_column=label_column,
        id_column=id_column,
        threshold=threshold,
        minimum=minimum or None,
        positive_label=positive_label,
        negative_label=negative_label,
        positive_class=positive_class,
        per_patient=per_patient,
        horizon=horizon,
        time_column=time_column,
        event_column=event_column,
        accept=accept,
        encoding=encoding,
        sheet=sheet,
        query=query,
    )
    purpose = {
        "intended_use": intended_use,
        "outcome": outcome,
        "time_horizon": time_horizon,
        "population": population,
        "contact": contact,
    }
    study = Study.parse({"min_cell": min_cell, "simulated": simulated, "purpose": purpose})
    path = free_folder(
        output, lambda card: card.from_scores and not card.parent, force, [validation]
    )
    contents_from_scores(validation, options, study, site_column).write(path)
    return path


def free_folder(
    output: str | PathLike[str],
    is_own: Callable[[ModelCard], bool],
    force: bool,
    inputs: list[object],
) -> Path:
    """Check that a release may be written to `output`, and return that path.

    `is_own` says whether a release that is there already was written by the same command.
    """

    def holds_own_release(path: Path) -> bool:
        try:
            return is_own(Release.open(path).card)
        except InputError:
            return False

    require_free_folder(Path(output), holds_own_release, force, inputs)
    return Path(output).resolve() if Path(output).name in ("", "..") else Path(output)
